// Pausing and pinning.

import { post } from './api.js';
import { field, h, show } from './dom.js';

const durations = [['15m', '15 minutes'], ['1h', '1 hour'], ['4h', '4 hours'], ['24h', '1 day'], ['', 'Until lifted']];

// outcomeLine sends commands, and says for a while what came of the last. A refusal stays.
export function outcomeLine(live) {
  const element = h('div.outcome', { role: 'status' });
  let timer;
  function say(message) {
    show(element, h('p.notice.done', message));
    timer = setTimeout(() => show(element), 6000);
  }
  async function send(route, body) {
    clearTimeout(timer);
    say((await post(route, body)).message);
    live.refresh();
  }
  return { element, send, refuse: (error) => show(element, h('p.notice', error.message)) };
}

export function liftButton({ kind, service, stack, all }, outcome) {
  const [route, verb] = kind === 'pin' ? ['unpin', 'Unpin'] : ['resume', 'Resume'];
  const onclick = () => outcome.send(route, { service, stack, all }).catch(outcome.refuse);
  return h('button', { name: route, onclick }, verb, all && ' all', stack && ' the stack');
}

function ask(title, help, inputs, verb, send) {
  const duration = h('select', durations.map(([value, label]) => h('option', { value, selected: value === '1h' }, label)));
  const fault = h('p.fault', { role: 'alert' });
  function onsubmit(event) {
    event.preventDefault();
    send(duration.value).then(() => dialog.close(), (error) => show(fault, error.message));
  }
  const dialog = h('dialog.card', { 'aria-label': title, onclose: () => dialog.remove() }, h('form', { onsubmit },
    h('h2', title), h('p.muted', help), inputs, field('For', duration), fault,
    h('div.buttons', h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel'), h('button.primary', verb))));
  document.querySelector('main').append(dialog);
  dialog.showModal();
}

export function askPause({ name }, outcome) {
  ask(`Pause ${name}`, 'Waggle keeps watching, and leaves the count alone.', [], 'Pause',
    (time) => outcome.send('pause', { service: name, for: time }));
}

export function askPin({ name, wanted }, outcome) {
  const count = h('input', { type: 'number', min: 0, required: true, value: wanted });
  const atLeast = h('input', { type: 'checkbox' });
  ask(`Pin ${name}`, 'Waggle sets this count, whatever the signals and the bounds say.',
    [field('Replicas', count), h('label.check', atLeast, 'Let it grow above this')], 'Pin',
    (time) => outcome.send('pin', { service: name, for: time, count: count.valueAsNumber, at_least: atLeast.checked }));
  count.select(); // or typing 3 would turn 1 into 31
}
