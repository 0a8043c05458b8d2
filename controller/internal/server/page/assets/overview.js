// All services at a glance, with what needs attention first.

import { get, poll } from './api.js';
import { liftButton, outcomeLine } from './controls.js';
import { h, notices, show } from './dom.js';
import { bySchedule, count, iso, overrideText, scopeText, span, words } from './format.js';
import { meter, sparkline, state } from './parts.js';
import { problemList, problems } from './problems.js';
import { link, route } from './route.js';

const moreRows = 100;
const fewProblems = 6;
const trendSpan = 3600_000;
const trendEvery = 20_000;

export function overview(live, signal) {
  const limits = { rows: moreRows, problems: fewProblems };
  let trends = { wanted: {}, missing: [] };

  const search = h('input', { type: 'search', placeholder: 'Search services  ( / )', 'aria-label': 'Search services', oninput() {
    history.replaceState(null, '', link('', { q: search.value }));
    draw();
  } });
  const [summary, attention, list, outcome] = [h('p.muted'), h('div.stack'), h('div.stack'), outcomeLine(live)];
  const element = h('div.stack', h('div.heading', h('div', h('h1', 'Services'), summary), search), outcome.element, attention, list);

  const more = (name, total) => total > limits[name] && h('button.quiet.more', { 'data-key': 'more', onclick() {
    limits[name] += moreRows;
    draw();
  } }, `Show more (${(total - limits[name]).toLocaleString()} left)`);

  function draw() {
    const { status } = live;
    const query = route().params.q ?? '';
    if (search.value !== query) search.value = query;
    const terms = query.toLowerCase().split(/\s+/);
    const matches = (...texts) => terms.every((term) => texts.join(' ').toLowerCase().includes(term));

    const all = problems(status);
    const troubled = new Set(all.map((problem) => problem.service));
    const faults = all.filter((p) => !p.service || matches(p.service, p.kind, p.text));
    const services = status.services
      .filter((s) => matches(s.name, ...(s.http?.hosts ?? []), words(s.decision.reason), ...s.decision.readings.map((r) => r.signal)))
      .sort((a, b) => troubled.has(b.name) - troubled.has(a.name));

    show(summary, summaryText(status, all.length));
    show(attention,
      faults.length > 0 && h('section.card.attention', { 'data-key': 'problems' },
        h('h2', 'Needs attention'), problemList(faults.slice(0, limits.problems)), more('problems', faults.length)),
      status.overrides.length > 0 && h('section.card', { 'data-key': 'overrides' }, h('h2', 'Pauses and pins'), status.overrides.map((o) =>
        h('p.override', { 'data-key': o.kind + scopeText(o) }, h('span', h('strong', scopeText(o)), ' ', overrideText(o, live.now())), liftButton(o, outcome)))));
    show(list,
      services.length ? table(services.slice(0, limits.rows), trends) : nothing(status),
      more('rows', services.length), notices(trends.missing));
  }

  poll(async (overtaken) => {
    const fresh = await get('trends', { since: iso(live.now() - trendSpan), until: iso(live.now()), limit: 60 })
      .catch((error) => ({ wanted: {}, missing: [`No trends. ${error.message}`] }));
    if (overtaken()) return;
    trends = fresh;
    draw();
  }, () => trendEvery, signal);

  addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === search) return;
    event.preventDefault();
    search.focus();
  }, { signal });

  return { element, draw };
}

function summaryText(status, problemCount) {
  const ceiling = status.max_total_replicas ? ` of at most ${status.max_total_replicas}` : '';
  return [
    count(status.services.length, 'service'), count(status.total_replicas, 'replica') + ceiling,
    problemCount ? count(problemCount, 'problem') : 'no problems',
    `led by ${status.leader.node} for ${span(Date.parse(status.at) - Date.parse(status.leader.since))}`,
  ].join(' · ');
}

const nothing = (status) => h('p.card.empty', status.services.length
  ? 'No service matches.'
  : ['No service is managed yet. Give one a deploy label such as ', h('code', 'autoscale.cpu.out=70'), '.']);

const table = (services, trends) => h('table.card.services',
  h('thead', h('tr', ['Service', 'State', 'Replicas', 'Readings', 'Last hour'].map((name) => h('th', { scope: 'col' }, name)))),
  h('tbody', services.map((service) => h('tr', { 'data-key': service.name },
    h('th', { scope: 'row' }, h('a', { href: link(service.name) }, service.name)),
    h('td', state(service)),
    h('td', h('strong', service.running), service.running !== service.wanted && ` of ${service.wanted}`,
      h('span.bounds', `bounds ${service.decision.min}–${service.decision.max}${bySchedule(service.decision)}`)),
    h('td', service.decision.readings.map(meter)),
    h('td', sparkline(Object.hasOwn(trends.wanted, service.name) ? trends.wanted[service.name] : []))))));
