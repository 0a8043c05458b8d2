// What scaling has saved in the last 30 days.

import { get, poll } from './api.js';
import { h, notices, show } from './dom.js';
import { iso, span } from './format.js';

const days = 30;
const readEvery = 5 * 60_000;

const hours = (n) => n.toLocaleString(undefined, { maximumSignificantDigits: 3 });

function figure(noun, savings) {
  const sum = (key) => savings.reduce((total, saving) => total + saving[key], 0);
  const [used, peak] = [sum('hours'), sum('at_peak')];
  return peak > 0 && h('div', h('b', `${Math.round(100 * (1 - used / peak))}%`), `${hours(peak - used)} of ${hours(peak)} ${noun}`);
}

function card({ services, nodes, baseline, gaps, missing }) {
  const unrecorded = gaps.reduce((total, { seconds }) => total + seconds, 0);
  return services.length > 0 && h('section.card.savings', h('h2', `Saved in the last ${days} days`),
    h('div.figures', figure('replica-hours', services.map((s) => s.replicas)), figure('reserved CPU-hours', services.map((s) => s.cpus)), figure('node-hours', [nodes])),
    h('p.muted', `Compared with: ${baseline}`, unrecorded > 0 && ` Of ${span(unrecorded * 1000)} there is no record.`), notices(missing));
}

// The last answer is shown at once on a return to the list, which then has its old height to scroll to.
let last = null;

export function savingsTile(live, signal) {
  const element = h('div.stack', last && card(last));
  poll(async (overtaken) => {
    const savings = await get('savings', { since: iso(live.now() - (days - 1) * 86400_000) }).catch((error) => error);
    if (overtaken()) return;
    last = savings instanceof Error ? null : savings;
    show(element, last ? card(last) : notices([`No savings. ${savings.message}`]));
  }, () => (last?.services.length ? readEvery : 10_000), signal);
  return element;
}
