import { signIn } from './api.js';
import { field, h, show } from './dom.js';

export function signInView() {
  const token = h('input', { id: 'token', type: 'password', required: true, autocomplete: 'current-password' });
  const fault = h('p.fault', { role: 'alert' });
  function onsubmit(event) {
    event.preventDefault();
    signIn(token.value).catch((error) => show(fault, error.message));
  }
  return h('form.card.sign-in', { onsubmit },
    h('h1', 'Sign in'),
    h('p.muted', 'To get the token, run ', h('code', 'waggle token'), ' in a controller’s container.'),
    field('Token', token), fault, h('button.primary', 'Sign in'));
}
