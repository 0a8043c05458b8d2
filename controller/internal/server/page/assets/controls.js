// Pausing and pinning.

import { post } from './api.js';
import { field, h, show } from './dom.js';
import { localTimes } from './format.js';

const usualLengths = ['15m', '1h', '4h', '1d', '7d'];

// outcomeLine sends commands, one at a time, and says for a while what came of the last. A refusal stays.
export function outcomeLine(live) {
  const element = h('div.outcome', { role: 'status' });
  const line = { element, pending: '', send, refuse: (error) => show(element, h('p.notice', error.message)) };
  let timer;
  async function send(route, body) {
    clearTimeout(timer);
    line.pending = keyOf(route, body);
    live.redraw();
    try {
      const { message } = await post(route, body);
      show(element, h('p.notice.done', localTimes(message)));
      timer = setTimeout(() => show(element), 6000);
      await live.refresh(); // or the control would be back for a moment
    } finally {
      line.pending = '';
      live.redraw();
    }
  }
  return line;
}

const keyOf = (route, { service, stack, all }) => JSON.stringify([route, service, stack, all]);

export function liftButton({ kind, service, stack, all }, outcome) {
  const [route, verb, working] = kind === 'pin' ? ['unpin', 'Unpin', 'Unpinning…'] : ['resume', 'Resume', 'Resuming…'];
  const scope = { service, stack, all };
  const busy = outcome.pending === keyOf(route, scope);
  function onclick(event) {
    // The second click of a pair may land on the row that has moved up into this place.
    if (!outcome.pending && event.detail < 2) outcome.send(route, scope).catch(outcome.refuse);
  }
  return h('button', { name: route, onclick, 'aria-disabled': outcome.pending && 'true', 'aria-busy': busy && 'true' },
    busy ? working : [verb, all && ' all', stack && ' the stack']);
}

// submitOnce runs a form's work, and shows on its button that it does.
export function submitOnce(button, fault, work) {
  return async (event) => {
    event.preventDefault();
    if (button.ariaBusy) return;
    const verb = button.textContent;
    button.ariaBusy = 'true';
    show(button, 'Working…');
    show(fault);
    await work().catch((error) => show(fault, error.message));
    button.ariaBusy = null;
    show(button, verb);
  };
}

function ask(title, help, inputs, verb, send) {
  const length = h('input', { name: 'for', value: '1h', list: 'lengths', autocomplete: 'off', placeholder: 'Until lifted' });
  const fault = h('p.fault', { role: 'alert' });
  const button = h('button.primary', verb);
  const onsubmit = submitOnce(button, fault, () => send(length.value.trim()).then(() => dialog.close()));
  const dialog = h('dialog.card', { 'aria-label': title, onclose: () => dialog.remove() }, h('form', { onsubmit },
    h('h2', title), h('p.muted', help), inputs,
    field('For, such as 90m or 3d; empty is until lifted', length), h('datalist', { id: 'lengths' }, usualLengths.map((value) => h('option', { value }))),
    fault, h('div.buttons', h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel'), button)));
  document.querySelector('main').append(dialog);
  dialog.showModal();
}

export function askPause({ name }, outcome) {
  ask(`Pause ${name}`, 'Waggle keeps watching, and leaves the count alone.', [], 'Pause',
    (time) => outcome.send('pause', { service: name, for: time }));
}

// askPin starts from the pin that the service has, if any.
export function askPin({ name, wanted, dry_run: dryRun }, pin, outcome) {
  const count = h('input', { type: 'number', min: 0, required: true, value: pin?.count ?? wanted });
  const atLeast = h('input', { type: 'checkbox', checked: pin?.at_least });
  const help = dryRun ? 'This is a dry run, so Waggle only says what the pin would do.' : 'Waggle sets this count, whatever the signals and the bounds say.';
  ask(`Pin ${name}`, help, [field('Replicas', count), h('label.check', atLeast, 'Let it grow above this')], 'Pin',
    (time) => outcome.send('pin', { service: name, for: time, count: count.valueAsNumber, at_least: atLeast.checked }));
  count.select(); // or typing 3 would turn 1 into 31
}
