// What a lease's record allows. The daemon has the last word.

import { h } from './dom.js';

export const ended = (lease) => ['completed', 'error', 'cancelled', 'expired'].includes(lease.state);
export const staged = (lease) => lease.snapshots?.find((snapshot) => snapshot.status === 'pending');

export function undoable(lease) {
  const last = lease.snapshots?.at(-1);
  if (last || lease.review) return last?.status === 'applied' || last?.appliedCount > 0;
  return ended(lease) || lease.paused;
}

export function badge(lease) {
  const state = staged(lease) ? 'staged' : lease.paused && !ended(lease) ? 'paused' : lease.state;
  const work = lease.state === 'completed' && lease.work;
  return h(`span.badge.${work === 'conflicted' ? 'error' : state}`, {}, work || state);
}
