import { leaseRoute, lines } from './api.js';
import { button, fill, h, name } from './dom.js';
import { readPatch } from './patch.js';
import { staged, undoable } from './state.js';
import { number, path, plural } from './words.js';

const diff = (file) => [
  file.lines.map((line) =>
    h(`div.line.${line.kind}`, {}, h('span', {}, line.before), h('span', {}, line.after),
      h('code', {}, line.text, line.long && h('strong', {}, ' … the line goes on')))),
  file.binary && h('p.empty', {}, 'A binary file.'),
  !file.binary && !file.lines.length && h('p.empty', {}, 'No lines changed.'),
  file.dropped && h('p.empty', {}, `${plural(file.dropped, 'more line')}, which "awcp-mount diff" prints.`),
];

// A patch names the resource only if several are writable.
function selection(lease, file) {
  const writable = lease.environment.resources.filter((resource) => resource.mode === 'rw');
  return [...new Set([file.from, file.to])].map((end) => (writable.length > 1 ? end : path(lease, writable[0].name, end)));
}

export function changesTab(act, signal) {
  let lease, stage, loading;
  const only = h('input', { type: 'search', 'aria-label': 'Path', placeholder: 'Only this file or folder' });
  const count = h('span.quiet.count', { role: 'status' });
  const list = h('div.files', {});
  signal.addEventListener('abort', () => loading?.abort());

  function entry(file) {
    const body = h('div.diff', {});
    const paths = selection(lease, file);
    const ontoggle = ({ target }) => fill(body, target.open && [
      h('div.buttons', {},
        staged(lease) && button('Apply this file', () => act.apply(paths)),
        undoable(lease) && button('Undo this file', () => act.undo(lease, { paths }))),
      diff(file),
    ]);
    return h('details.card', { ontoggle },
      h('summary', {},
        h(`span.badge.${file.kind}`, {}, file.kind),
        h('span.subject', {}, file.from !== file.to && [name(file.from), ' → '], name(file.to)),
        file.added && h('span.added', {}, `+${number(file.added)}`), file.removed && h('span.deleted', {}, `−${number(file.removed)}`)),
      body);
  }

  async function load(event) {
    event?.preventDefault();
    loading?.abort();
    const mine = (loading = new AbortController());
    fill(count, 'Reading…');
    try {
      const { files, remarks, cut } = await readPatch(lines(`${leaseRoute(lease.id)}/diff`, { paths: only.value ? [only.value] : [] }, mine.signal));
      fill(count, cut && 'The first ', plural(files.length, 'file'));
      list.replaceChildren(h('div', {},
        cut && h('p.failure', {}, 'There is more than the page shows. Name a folder above, or use "awcp-mount diff".'),
        files.sort((a, b) => (b.kind === 'deleted') - (a.kind === 'deleted')).map(entry),
        remarks.map((remark) => h('p.quiet', {}, remark))));
    } catch (error) {
      if (mine.signal.aborted) return;
      fill(count);
      list.replaceChildren(h('p.failure', {}, `The changes could not be read: ${error.message}`));
    }
  }

  return {
    element: h('div', {}, h('form.bar', { onsubmit: load }, only, h('button.plain', {}, 'Refresh'), count), list),
    // Reading a patch is costly, and would close what the owner has open, so a running task's is not kept up to date.
    show(record) {
      lease = record;
      const was = stage;
      stage = [lease.state, lease.paused, lease.snapshots?.at(-1)?.status].join();
      if (stage !== was && !signal.aborted) load();
    },
  };
}
