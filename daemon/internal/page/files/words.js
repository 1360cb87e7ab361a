import { name } from './dom.js';

export const number = (n) => n.toLocaleString('en');
export const plural = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const shortID = (id) => id.slice(0, 12);

const clockFormat = new Intl.DateTimeFormat([], { timeStyle: 'medium', hourCycle: 'h23' });
const dateFormat = new Intl.DateTimeFormat([], { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });
export const clock = (time) => clockFormat.format(new Date(time));
export const date = (time) => dateFormat.format(new Date(time));

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

export function tally(changes, words = ['deleted', 'modified', 'renamed', 'added']) {
  const counts = [changes.deleted, changes.modified, changes.renamed, changes.added, changes.git];
  return counts.flatMap((n, i) => (n ? `${number(n)} ${words[i] ?? 'changed in .git'}` : [])).join(', ');
}

// path spells a file as the daemon takes it: with its resource, if the lease has several.
export const path = (lease, resource, file) => (lease.environment.resources.length > 1 && resource ? `${resource}/${file}` : file);

// subject shows the files that an entry, a request or a notice is about.
export const subject = (lease, about) =>
  about.path && [name(path(lease, about.resource, about.path)), about.newPath && [' → ', name(path(lease, about.resource, about.newPath))]];
