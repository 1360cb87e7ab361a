import { button, fill, h } from './dom.js';

export const field = (label, key) => h('label.field', {}, label, h('input', { name: key, autocomplete: 'off' }));
export const option = (label, key) => h('label', {}, h('input', { type: 'checkbox', name: key }), ' ', label);

// confirm passes act the values of the fields in body, and stays open with the cause if that fails.
export function confirm(title, body, verb, act) {
  const failure = h('p.failure', { role: 'alert' });
  const form = h('form', { onsubmit }, h('h2', { id: 'asking' }, title), body, failure,
    h('div.buttons', {}, h('button.primary', {}, verb), button('Close', () => dialog.close())));
  const dialog = h('dialog.card', { 'aria-labelledby': 'asking', onclose: () => dialog.remove() }, form);

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy === 'true') return;
    form.ariaBusy = 'true';
    try {
      await act(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      fill(failure, error.message);
      if (!dialog.open) document.body.appendChild(dialog).showModal();
    }
    form.ariaBusy = 'false';
    document.dispatchEvent(new Event('acted'));
  }
  document.body.appendChild(dialog).showModal();
}
