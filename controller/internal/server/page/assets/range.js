// The time on view: a preset that moves with the clock, or two fixed ends.

import { field, h, show } from './dom.js';
import { iso, moment } from './format.js';
import { go, route } from './route.js';

const minutes = new Map([['5m', 5], ['15m', 15], ['1h', 60], ['6h', 360], ['24h', 1440], ['7d', 10080], ['30d', 43200]]);
const narrowest = 10_000;

export function currentRange(now) {
  const { params } = route();
  const [from, to] = [Date.parse(params.from), Date.parse(params.to)];
  if (from < to) return { from, to };
  const preset = minutes.has(params.range) ? params.range : '1h';
  return { from: now - minutes.get(preset) * 60_000, to: now, preset };
}

export const zoom = (from, to) => go({ range: '', from: iso(from), to: iso(Math.max(to, from + narrowest)) });

const inputValue = (ms) => iso(ms - new Date(ms).getTimezoneOffset() * 60_000).slice(0, 19);

export function rangePicker(live) {
  const buttons = h('div.presets', { role: 'group', 'aria-label': 'Time range' });
  const note = h('span.muted');
  const ends = [0, 1].map(() => h('input', { type: 'datetime-local', step: 1, required: true }));
  const fault = h('p.fault', { role: 'alert' });
  const form = h('form.ends', { hidden: true, onsubmit(event) {
    event.preventDefault();
    const [from, to] = ends.map((input) => Date.parse(input.value));
    show(fault, from >= to && 'The end must come after the start.');
    if (from < to) zoom(from, to);
  } }, field('From', ends[0]), field('To', ends[1]), h('button', 'Show'), fault);

  function toggle() {
    const { from, to } = currentRange(live.now());
    [ends[0].value, ends[1].value] = [inputValue(from), inputValue(to)];
    form.hidden = !form.hidden;
    draw();
  }

  function draw() {
    const { from, to, preset } = currentRange(live.now());
    show(buttons,
      [...minutes.keys()].map((name) =>
        h('button', { value: name, 'aria-pressed': String(name === preset), onclick: () => go({ range: name, from: '', to: '' }) }, name)),
      h(preset ? 'button' : 'button.chosen', { 'aria-expanded': String(!form.hidden), onclick: toggle }, 'Custom'));
    show(note, preset ? h('span.hint', 'Drag to zoom. Click for the reason.') : `${moment(from)} – ${moment(to)}`);
  }
  return { element: h('div.range', buttons, note, form), draw };
}
