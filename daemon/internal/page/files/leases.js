import { link } from './address.js';
import { call } from './api.js';
import { fill, h, name } from './dom.js';
import { badge } from './state.js';
import { date, shortID, tally } from './words.js';

const row = (lease) =>
  h('li', {},
    badge(lease),
    h('a.clipped', { href: link('lease', lease.id) }, lease.task.description.slice(0, 200) || shortID(lease.id)),
    h('span.quiet', {}, date(lease.createdAt)),
    h('span.quiet.clipped', {}, name(lease.environment.resources[0].source), lease.changes && ` · ${tally(lease.changes) || 'no changes'}`),
    h('span.quiet.name', {}, shortID(lease.id)));

export function leasesView() {
  const list = h('ul.leases.card', {});
  return {
    element: h('section', {}, h('h1', {}, 'Leases'), list),
    async refresh() {
      const { delegations } = await call('GET', '/delegations');
      fill(list, delegations.length ? delegations.map(row) : h('li.empty', {}, 'No leases yet. "awcp-mount run", "delegate" and "share" each make one.'));
    },
  };
}
