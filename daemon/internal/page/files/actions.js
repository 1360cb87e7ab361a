// What the owner can do to a lease. Each asks first.

import { call, leaseRoute } from './api.js';
import { confirm, field, option } from './dialog.js';
import { button, h, name } from './dom.js';
import { ended, staged, undoable } from './state.js';
import { number, path, subject, tally } from './words.js';

const maxLeft = 200;
const reason = () => field('Reason (optional)', 'reason');
const names = (paths) => paths.map((file) => h('p', {}, name(file)));

// outcome is the element in which an undo reports.
export function actions(id, outcome) {
  const post = (route, body) => call('POST', leaseRoute(id) + route, body);

  function report(lease, { changes, left = [], checkpoint }, paths) {
    const done = tally(changes, ['removed', 'reverted', 'moved', 'restored']);
    const why = (file) => file.error ??
      ['you have changed or moved it since', file.savedAs && ['; the earlier version is ', name(path(lease, file.resource, file.savedAs))]];
    outcome.replaceChildren(h(`div.card.outcome${left.length ? '.partial' : ''}`, {},
      h('p', {}, done ? `Undone: ${done}.` : checkpoint && !left.length ? 'Undone: only times had changed.' : 'Nothing was undone.'),
      checkpoint && button('Take this undo back', () => undo(lease, { to: checkpoint, paths })),
      left.length && h('ul', {},
        left.slice(0, maxLeft).map((file) => h('li', {}, 'Left ', subject(lease, file), ': ', why(file))),
        left.length > maxLeft && h('li', {}, `and ${number(left.length - maxLeft)} more`))));
  }

  const undo = (lease, { to, paths = [] }) =>
    confirm(to ? ['Go to the checkpoint ', name(to)] : paths.length ? 'Undo this file' : 'Undo the whole lease',
      [names(paths), h('p.quiet', {}, 'What you have changed since is left as it is. This can be taken back.'),
        reason(), option('Put the earlier version beside each file that is left', 'keepBoth')],
      'Undo', async (form) => report(lease, await post('/undo', { to, paths, reason: form.reason, keepBoth: !!form.keepBoth }), paths));

  const apply = (paths = []) =>
    confirm(paths.length ? 'Apply this file' : 'Apply the staged result',
      [names(paths), h('p.quiet', {}, 'It is merged with your changes, as git would merge it. A conflict keeps both versions.'), reason()],
      'Apply', (form) => post('/snapshots/last/apply', { ...form, paths }));

  const discard = () =>
    confirm('Discard the staged result', [h('p.quiet', {}, 'What has not been applied is dropped for good.'), reason()],
      'Discard', (form) => post('/snapshots/last/discard', form));

  const pause = () =>
    confirm('Pause the task', h('p.quiet', {}, 'It is frozen at a checkpoint while you edit or undo. The lease’s time runs on.'),
      'Pause', () => post('/pause', {}));

  const resume = () =>
    confirm('Resume the task', [field('Note for the task (optional)', 'note'), option('Pause again at its next checkpoint', 'step')],
      'Resume', ({ note, step }) => post('/resume', { note, step: !!step }));

  const cancel = () =>
    confirm('Cancel the lease', h('p.quiet', {}, 'The task is stopped. What it has changed stays until you undo it.'),
      'Stop the task', () => call('DELETE', leaseRoute(id)));

  const buttons = (lease) => [
    lease.state === 'running' && (lease.paused ? button('Resume', resume, 'primary') : button('Pause', pause)),
    staged(lease) && [button('Apply', () => apply(), 'primary'), button('Discard', discard, 'danger')],
    undoable(lease) && button('Undo all', () => undo(lease, {})),
    !ended(lease) && button('Cancel', cancel, 'danger'),
  ];
  return { buttons, undo, apply };
}
