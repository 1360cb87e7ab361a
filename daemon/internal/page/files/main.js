// A view is a function of its route and a signal that ends it. It returns its element, and
// a refresh that is polled: a browser has six connections for all its tabs, too few for streams.

import { address, link } from './address.js';
import { refreshApprovals } from './approvals.js';
import { fill, h } from './dom.js';
import { heatView } from './heat.js';
import { leaseView } from './lease.js';
import { leasesView } from './leases.js';

const pollEvery = 1000;
const views = new Map([['', leasesView], ['lease', leaseView], ['heat', heatView]]);
const main = document.querySelector('main');
let view, ending;

function navigate() {
  const [kind = '', ...route] = address().route;
  ending?.abort();
  ending = new AbortController();
  view = (views.get(kind) ?? leasesView)(route, ending.signal);
  main.replaceChildren(view.element);
  const tab = (label, target) => h('a', { href: link(target), 'aria-current': kind === target && 'page' }, label);
  fill(document.querySelector('nav'), tab('Leases', ''), tab('Interventions', 'heat'));
}

async function refresh() {
  const results = await Promise.allSettled([refreshApprovals(), document.hidden || view.refresh()]);
  fill(document.querySelector('#trouble'), results.find((result) => result.reason)?.reason.message);
}

addEventListener('hashchange', () => {
  navigate();
  main.focus({ preventScroll: true });
  refresh();
});
document.addEventListener('visibilitychange', refresh);
document.addEventListener('acted', refresh);
for (navigate(); ; await new Promise((resolve) => setTimeout(resolve, pollEvery))) await refresh();
