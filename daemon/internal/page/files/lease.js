import { actions } from './actions.js';
import { link } from './address.js';
import { call, leaseRoute } from './api.js';
import { changesTab } from './changes.js';
import { fill, h } from './dom.js';
import { badge } from './state.js';
import { summary } from './summary.js';
import { timelineTab } from './timeline.js';
import { shortID } from './words.js';

export function leaseView([id, shown = 'timeline'], signal) {
  const title = h('div.title', {});
  const buttons = h('div.buttons', {});
  const facts = h('dl.facts', {});
  const outcome = h('div', { role: 'status' });
  const act = actions(id, outcome);
  const tab = (shown === 'changes' ? changesTab : timelineTab)(act, signal);
  const tabLink = (label, target) => h('a', { href: link('lease', id, target), 'aria-current': shown === target && 'page' }, label);
  return {
    element: h('section.lease', {}, h('div.bar', {}, title, buttons), facts, outcome,
      h('nav.tabs', { 'aria-label': 'This lease' }, tabLink('Timeline', 'timeline'), tabLink('Changes', 'changes')), tab.element),
    async refresh() {
      const lease = await call('GET', leaseRoute(id));
      fill(title, h('h1.clipped', {}, lease.task.description.slice(0, 200) || 'Lease'), badge(lease), h('span.quiet.name', {}, shortID(lease.id)));
      fill(buttons, act.buttons(lease));
      fill(facts, summary(lease));
      tab.show(lease);
    },
  };
}
