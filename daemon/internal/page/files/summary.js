import { link } from './address.js';
import { h, name } from './dom.js';
import { ended, live } from './state.js';
import { clock, counted, date, number, path, plural, subject } from './words.js';

const notices = {
  hidden: 'Hidden from the task as secrets',
  linked: 'Hidden from the task as hard links to hidden files',
  faultyRules: 'All in a folder is hidden from the task, since its rules are faulty',
  created: 'Made by the task, and may hold secrets',
  setAside: 'Yours stay, where the task made a repository or ignored files that you have too, such as',
  noAttributes: 'Applied without its extended attributes',
  committed: 'Committed, so that a checkout would write it for your tools to obey',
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

export const fact = (label, value) => value && h('div', {}, h('dt', {}, label), h('dd', {}, value));
export const passage = (label, value) => value && h('div.wide', {}, h('dt', {}, label), h('dd.prose', {}, value));

function noticed(lease) {
  // A collision with another lease is not the owner's, whatever its kind.
  const kindOf = (notice) => (notice.lease ? 'otherLease' : notice.kind);
  return Object.entries(notices).flatMap(([kind, words]) => {
    const about = (lease.notices ?? []).filter((notice) => kindOf(notice) === kind && notice.path);
    return about.length ? h('p', {}, `${words}: `, about.map((notice, i) => [i && ', ', subject(lease, notice), notice.reason && ` (${notice.reason})`])) : [];
  });
}

export function conflict(lease, c) {
  if (c.branch) return h('p', {}, 'The task’s commits were not added to ', name(c.branch), '; they are on the branch ', name(c.savedAs));
  if (c.marked) return h('p', {}, subject(lease, c), ': it has both versions, between conflict markers');
  return h('p', {}, subject(lease, c), c.savedAs ? [': the task’s version is ', name(path(lease, c.resource, c.savedAs))] : ': the task deleted it, and yours is kept');
}

const freshness = ({ connected, roundTripMs = 0, lastContact, inFlight }) => [
  connected ? `${+roundTripMs.toFixed(1)} ms round trip` : 'no link',
  !connected && lastContact && ` since ${clock(lastContact)}`,
  inFlight !== undefined && `, ${plural(inFlight, 'operation')} in flight`,
];

export const check = ({ check: made }) => made && [name(made.command), ': ', made.error ?? (made.status ? `failed with status ${made.status}` : 'passed')];

const port = ({ task, owner }) =>
  h('p', {}, `${task} at `, h('a', { href: `http://127.0.0.1:${owner}/`, target: '_blank', rel: 'noreferrer' }, `127.0.0.1:${owner}`));

const whereabouts = {
  staged: 'Staged: none of it is in your folder',
  held: 'In your folder, except what is held',
  applied: 'Applied',
  'partly applied': 'Partly applied',
  conflicted: 'Applied, with conflicts',
  discarded: 'Discarded: none of it is in your folder',
  continued: 'Taken up by a later lease',
  superseded: 'Applied from a later lease',
  undone: 'Undone',
  'partly undone': 'Partly undone',
};

function work(lease) {
  if (!ended(lease)) return live(lease) ? 'Goes straight to your folder' : 'In a copy, and not in your folder';
  const rest = lease.work === 'partly applied' && (lease.snapshots.at(-1).status === 'pending' ? '; the rest is staged' : '; the rest was discarded');
  return lease.work && [whereabouts[lease.work], rest];
}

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
    fact('Changes', lease.changes && [counted(lease), lease.changes.ignored && ` (git ignores ${number(lease.changes.ignored)})`]),
    fact('The work', work(lease)),
    fact('Published ports', !ended(lease) && lease.ports?.map(port)),
    fact('Attempt', lease.attempt && [`${lease.attempt.number} · `, h('a', { href: link('attempts', lease.attempt.group) }, 'Compare the attempts')]),
    passage('Check', check(lease)),
    passage('In review', lease.reviewReason),
    passage('Prompt', lease.task.prompt !== lease.task.description && lease.task.prompt.slice(0, 20000)),
    passage(`Round ${lease.currentRound}`, lease.currentRound > 1 && lease.rounds.at(-1).task.prompt.slice(0, 20000)),
    passage(lease.state === 'error' ? 'Failure' : 'Why it ended', lease.error && [lease.error.message, lease.error.hint && `; ${lease.error.hint}`]),
    passage('Summary', lease.result?.summary.slice(0, 20000)),
    passage('Held until you release them', snapshot?.status === 'pending' && snapshot.held?.paths.map((change, i) => [i && ', ', subject(lease, change)])),
    passage('Notices', warnings.length && warnings),
    passage('Conflicts', lease.work !== 'undone' && snapshot?.conflicts?.map((c) => conflict(lease, c))),
  ];
}
