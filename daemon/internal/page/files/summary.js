import { h, name } from './dom.js';
import { ended } from './state.js';
import { clock, date, path, plural, subject, tally } from './words.js';

const notices = {
  hidden: 'Hidden from the task as secrets',
  created: 'Made by the task, and can run code or hold secrets',
  refused: 'Left out of the result, as hidden or protected',
  held: 'Waits for you to apply it',
  maxWrite: 'Reached --max-write at',
  maxDeletes: 'Reached --max-deletes at',
  maxJournal: 'The journal was full at',
  overwritten: 'The task overwrote your change to',
  overtaken: 'You overwrote the task’s change to',
  bothChanged: 'Check that both your edit and the task’s are in',
  otherLease: 'Collided with another lease in',
  host: 'Refused on the network, unless named with --allow-host',
};

const fact = (label, value) => value && h('div', {}, h('dt', {}, label), h('dd', {}, value));
const passage = (label, value) => value && h('div.wide', {}, h('dt', {}, label), h('dd.prose', {}, value));

function noticed(lease) {
  // A collision with another lease is not the owner's, whatever its kind.
  const kindOf = (notice) => (notice.lease ? 'otherLease' : notice.kind);
  return Object.entries(notices).flatMap(([kind, words]) => {
    const about = (lease.notices ?? []).filter((notice) => kindOf(notice) === kind && notice.path);
    return about.length ? h('p', {}, `${words}: `, about.map((notice, i) => [i && ', ', subject(lease, notice)])) : [];
  });
}

function conflict(lease, c) {
  if (c.branch) return h('p', {}, 'The task’s commits were not added to ', name(c.branch), '; they are on the branch ', name(c.savedAs));
  if (c.marked) return h('p', {}, subject(lease, c), ': it has both versions, between conflict markers');
  return h('p', {}, subject(lease, c), c.savedAs ? [': the task’s version is ', name(path(lease, c.resource, c.savedAs))] : ': the task deleted it, and yours is kept');
}

const freshness = ({ connected, roundTripMs = 0, lastContact, inFlight }) => [
  connected ? `${+roundTripMs.toFixed(1)} ms round trip` : 'no link',
  !connected && lastContact && ` since ${clock(lastContact)}`,
  inFlight !== undefined && `, ${plural(inFlight, 'operation')} in flight`,
];

// summary returns the terms of a description list.
export function summary(lease) {
  const snapshot = lease.snapshots?.at(-1);
  const warnings = noticed(lease);
  return [
    lease.environment.resources.map((resource) => fact(resource.mode === 'ro' ? 'Source, read-only' : 'Source', name(resource.source))),
    fact('Peer', lease.peerUrl),
    fact('Began', date(lease.createdAt)),
    ended(lease) ? fact('Ended', date(lease.updatedAt)) : fact('Expires', lease.activeLease && date(lease.activeLease.expiresAt)),
    fact('The task’s view', lease.freshness && freshness(lease.freshness)),
    fact('Changes', lease.changes && (tally(lease.changes) || 'none')),
    fact('Result', snapshot && [plural(snapshot.metadata.fileCount, 'change'), `, ${snapshot.status}`, snapshot.appliedCount && `, ${snapshot.appliedCount} applied`]),
    passage('In review', lease.reviewReason),
    passage('Prompt', lease.task.prompt !== lease.task.description && lease.task.prompt.slice(0, 20000)),
    passage('Failure', lease.error && [lease.error.message, lease.error.hint && `; ${lease.error.hint}`]),
    passage('Summary', lease.result?.summary.slice(0, 20000)),
    passage('Notices', warnings.length && warnings),
    passage('Conflicts', snapshot?.conflicts?.map((c) => conflict(lease, c))),
  ];
}
