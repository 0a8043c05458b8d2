// What needs an operator, gathered from all parts of the status.

import { h } from './dom.js';
import { amount, count, span } from './format.js';
import { link } from './route.js';

export function problems(status) {
  const since = (at) => span(Date.parse(status.at) - Date.parse(at));
  const bare = status.nodes_without_agent;
  const labels = (kind, key) => status.label_problems.flatMap((entry) =>
    (entry[key] ?? []).map((p) => ({ kind, service: entry.service, code: `${p.key}=${p.value}`, text: p.fix })));
  return [
    ...status.warnings.map((text) => ({ kind: 'Controller', text })),
    ...status.sources.filter((s) => !s.healthy).map((s) => (
      { kind: 'Source', subject: s.name, text: `Failing for ${since(s.since)}: ${s.error}` })),
    ...(status.gateways ?? []).filter((g) => !g.healthy).map((g) => (
      { kind: 'Gateway', subject: g.node, text: `Does not answer: ${g.error}. ${g.fix}` })),
    ...(bare.length ? [{ kind: 'No agent', subject: count(bare.length, 'node'), text: `CPU and memory are not measured on ${bare.join(', ')}.` }] : []),
    ...status.services.filter((s) => s.decision.warning).map((s) => ({ kind: 'Scaling', service: s.name, text: `${s.decision.why} ${s.decision.fix ?? ''}` })),
    ...labels('Wrong label', 'problems'),
    ...status.reports.outliers.map((o) => ({
      kind: 'Slow task', service: o.service,
      text: `Task ${o.task} on ${o.node} has taken ${amount(o.seconds, 'seconds')} a request for ${since(o.since)}; its siblings take ${amount(o.sibling_seconds, 'seconds')}.`,
    })),
    ...labels('Ignored label', 'hints'),
  ];
}

export const problemList = (list) => h('ul.problems', list.map(({ kind, service, subject, code, text }) => h('li',
  h('span.kind', kind),
  h('span', service ? h('a', { href: link(service) }, service) : subject && h('strong', subject), ' ', code && h('code', code), ' ', text))));
