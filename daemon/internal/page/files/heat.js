import { call } from './api.js';
import { fill, h, name } from './dom.js';
import { number, percent, plural } from './words.js';

const ways = ['undone', 'denied', 'discarded', 'collided'];
const folderOf = (file) => file.slice(0, file.slice(0, -1).lastIndexOf('/') + 1);

function cell(file, most) {
  const element = h('li', {}, name(file.path.slice(folderOf(file.path).length)), ' ', h('strong', {}, number(file.total)),
    h('small', {}, ways.filter((way) => file[way]).map((way) => `${number(file[way])} ${way}`).join(', ')));
  element.style.setProperty('--heat', file.total / most);
  return element;
}

function project(trust) {
  const files = trust.interventions ?? [];
  return h('article.card.project', {},
    h('h2', {}, name(trust.project)),
    h('p.quiet', {}, name(trust.peer), trust.score !== undefined && ` · trust ${percent(trust.score)}, from ${plural(trust.leases.length, 'lease')}`),
    [...Map.groupBy(files, (file) => folderOf(file.path))].map(([folder, inside]) =>
      h('div.folder', {}, h('span.quiet', {}, name(folder || './')), h('ul', {}, inside.map((file) => cell(file, files[0].total))))));
}

export function heatView() {
  const list = h('div', {});
  return {
    element: h('section', {}, h('h1', {}, 'Interventions'),
      h('p.quiet', {}, 'The paths where you step in, counted in leases. A hot one may deserve --ask or --protect.'), list),
    async refresh() {
      const all = await call('GET', '/trust');
      fill(list, all?.length ? all.map(project) : h('p.empty.card', {}, 'You have not had to step in.'));
    },
  };
}
