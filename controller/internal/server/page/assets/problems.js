// What needs an operator, gathered from all parts of the status: one entry for each cause.

import { h } from './dom.js';
import { amount, count, span, words } from './format.js';
import { link } from './route.js';

const namedServices = 8;

// An entry's services are those that it bears on. Its service is set if it is about that one alone.
const about = (service, entry) => ({ ...entry, service, services: [service] });

const labels = (status, kind, key) => status.label_problems.flatMap((entry) =>
  (entry[key] ?? []).map((p) => about(entry.service, { kind, code: `${p.key}=${p.value}`, text: p.fix })));

const scaling = ({ name, decision }) => about(name, { kind: 'Scaling', text: decision.why, fix: decision.fix });

const slowTasks = (status) => status.reports.outliers.map((o) => about(o.service, {
  kind: 'Slow task',
  text: `Task ${o.task} on ${o.node} has taken ${amount(o.seconds, 'seconds')} a request for ${since(status, o.since)}; its siblings take ${amount(o.sibling_seconds, 'seconds')}.`,
}));

const since = (status, at) => span(Date.parse(status.at) - Date.parse(at));

export function problems(status) {
  const warned = new Set(status.services.filter((s) => s.decision.warning));
  // take removes the services whose warnings an entry accounts for.
  const take = (shares) => [...warned].filter((s) => shares(s) && warned.delete(s)).map((s) => s.name);
  const sources = status.sources.filter((s) => !s.healthy).map((source) => {
    const services = status.affected?.[source.name] ?? [];
    take((s) => s.decision.concern === source.reason && services.includes(s.name));
    return { kind: 'Source', subject: source.name, text: `Failing for ${since(status, source.since)}: ${source.error}.`, fix: source.fix, services };
  });
  const bare = status.nodes_without_agent;
  const agents = bare.length === 0 ? [] : [{
    kind: 'No agent', subject: count(bare.length, 'node'), text: `CPU and memory are not measured on ${bare.join(', ')}.`,
    fix: status.agent_fix, services: take((s) => s.decision.concern === 'no_agent'),
  }];
  const shared = [...Map.groupBy(warned, (s) => s.decision.concern).values()].map((group) => (group.length === 1 ? scaling(group[0]) : {
    kind: 'Scaling', subject: words(group[0].decision.concern), fix: group[0].decision.fix, services: group.map((s) => s.name),
  }));
  return [
    ...status.warnings.map((text) => ({ kind: 'Controller', text })),
    ...sources,
    ...(status.pools ?? []).filter((p) => p.warning).map((p) => ({ kind: 'Pool', subject: p.name, text: p.why, fix: p.fix })),
    ...(status.gateways ?? []).filter((g) => !g.healthy).map((g) => ({ kind: 'Gateway', subject: g.node, text: `Does not answer: ${g.error}.`, fix: g.fix })),
    ...agents, ...shared, ...labels(status, 'Wrong label', 'problems'), ...slowTasks(status), ...labels(status, 'Ignored label', 'hints'),
  ].map((entry) => ({ services: [], ...entry }));
}

// problemsOf are for a service's own view, which has room for its own sentence.
export function problemsOf(status, name) {
  const own = status.services.filter((s) => s.name === name && s.decision.warning).map(scaling);
  const others = problems(status).filter((p) => p.kind !== 'Scaling' && p.services.includes(name));
  return [...own, ...others].map((p) => ({ ...p, service: '', services: [] }));
}

// advice is what `waggle check` would warn of, with the services that share a sentence together.
export function advice(services) {
  const pairs = services.flatMap(({ name, advice: texts }) => (texts ?? []).map((text) => ({ name, text })));
  return [...Map.groupBy(pairs, ({ text }) => text)].map(([text, group]) => (
    { kind: 'Advice', text: `${text[0].toUpperCase()}${text.slice(1)}.`, services: group.map(({ name }) => name) }));
}

function affected(services) {
  const rest = services.length - namedServices;
  return h('span.affected', services.slice(0, namedServices).map((name) => [h('a', { href: link(name) }, name), ' ']), rest > 0 && `and ${rest} more`);
}

export const problemList = (list) => h('ul.problems', list.map(({ kind, service, services, subject, code, text, fix }) => h('li',
  h('span.kind', kind),
  h('span', service ? h('a', { href: link(service) }, service) : subject && h('strong', subject), ' ', code && h('code', code), ' ', text, ' ',
    fix && h('span.fix', fix), !service && services.length > 0 && affected(services)))));
