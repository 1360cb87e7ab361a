import { link } from './address.js';
import { call, leaseRoute } from './api.js';
import { button, fill, h, name } from './dom.js';
import { clock, shortID, subject } from './words.js';

const heading = document.querySelector('#waiting');
const list = document.querySelector('#approvals');
// A card stays as it is while its request waits, and so does what is typed in it.
const cards = new Map();

// A request can lapse or be withdrawn, and another take its place. A click that was
// aimed before a card came or moved there must not answer it.
const settleFor = 500;
const settling = new WeakMap();

function unsettle(element) {
  element.ariaBusy = 'true';
  clearTimeout(settling.get(element));
  settling.set(element, setTimeout(() => (element.ariaBusy = 'false'), settleFor));
}

function card(request, lease) {
  const question = request.kind === 'question';
  const label = question ? 'Your answer, or why not' : 'Reason (optional)';
  const text = h('input', { 'aria-label': label, placeholder: label });
  const failure = h('p.failure', { role: 'alert' });
  const decide = (decision) => async () => {
    if (text.closest('[aria-busy=true]')) return;
    try {
      await call('POST', `/approvals/${request.id}`, { ...decision, reason: text.value });
      document.dispatchEvent(new Event('acted'));
    } catch (error) {
      fill(failure, error.message);
    }
  };
  const answer = decide({ approve: true, answer: true });
  if (question) text.addEventListener('keydown', (event) => event.key === 'Enter' && !event.isComposing && text.value && answer());
  return h('article.card.request', {},
    h('a.clipped', { href: link('lease', lease.id) }, lease.task.description.slice(0, 200) || shortID(lease.id)),
    h('p.prose', {}, question ? request.question : ['Wants to ', h('strong', {}, request.action), ' ', subject(lease, request)]),
    h('p.quiet', {}, request.rule && [request.kind === 'change' ? 'Held by ' : 'Past ', name(request.rule), '. '], `Waits until ${clock(request.expiresAt)}.`),
    text,
    h('div.buttons', {},
      question
        ? button('Answer', answer, 'primary')
        : [button('Approve', decide({ approve: true }), 'primary'), button('Approve for lease', decide({ approve: true, forLease: true }))],
      button('Deny', decide({ approve: false }), 'danger')),
    failure);
}

export async function refreshApprovals() {
  const waiting = await call('GET', '/approvals');
  for (const [id, element] of cards) {
    if (waiting.some((request) => request.id === id)) continue;
    if (element.contains(document.activeElement)) heading.focus();
    element.remove();
    cards.delete(id);
    unsettle(list);
  }
  const leases = {};
  for (const request of waiting.filter(({ id }) => !cards.has(id))) {
    leases[request.delegationId] ??= await call('GET', leaseRoute(request.delegationId));
    if (cards.has(request.id)) continue; // another refresh came first
    cards.set(request.id, list.appendChild(card(request, leases[request.delegationId])));
    unsettle(cards.get(request.id));
  }
  fill(heading, cards.size ? `${cards.size} waiting for you` : 'Nothing is waiting');
  document.title = `${cards.size ? `(${cards.size}) ` : ''}awcp-mount`;
}
