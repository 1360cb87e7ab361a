// A list of any length, of which only the rows in sight exist.

import { h } from './dom.js';

const rowHeight = 28; // as in views.css
// Browsers lay out nothing taller than about 17 million pixels.
export const maxRows = 500000;

export function rows(label, render, onselect) {
  const sheet = h('div', { role: 'presentation' });
  const element = h('div.rows.card', { role: 'listbox', tabindex: 0, 'aria-label': label, onscroll, onkeydown }, sheet);
  let items = [], selected, following = true, frame;

  function draw() {
    frame = undefined;
    sheet.replaceChildren();
    Object.assign(sheet.style, { height: `${items.length * rowHeight}px`, paddingTop: 0 });
    element.removeAttribute('aria-activedescendant');
    if (following) element.scrollTop = element.scrollHeight;
    const first = Math.max(0, Math.floor(element.scrollTop / rowHeight) - 10);
    sheet.style.paddingTop = `${first * rowHeight}px`;
    sheet.append(...items.slice(first, first + element.clientHeight / rowHeight + 21).map((item, i) => {
      const row = render(item);
      Object.assign(row, { id: `row${first + i}`, role: 'option', ariaSelected: item === selected, ariaPosInSet: first + i + 1, ariaSetSize: items.length });
      row.onpointerdown = () => select(item); // a live row may be gone before the click ends
      if (item === selected) element.setAttribute('aria-activedescendant', row.id);
      return row;
    }));
  }
  const redraw = () => (frame ??= requestAnimationFrame(draw));

  function onscroll() {
    following = element.scrollHeight - element.scrollTop - element.clientHeight < rowHeight / 2;
    redraw();
  }

  function select(item) {
    onselect((selected = item));
    redraw();
  }

  function onkeydown(event) {
    const page = Math.floor(element.clientHeight / rowHeight);
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
    if (!step || !items.length) return;
    event.preventDefault();
    const from = items.indexOf(selected);
    const to = Math.max(0, Math.min(items.length - 1, (from < 0 ? items.length : from) + step));
    element.scrollTop = Math.max((to + 1) * rowHeight - element.clientHeight, Math.min(element.scrollTop, to * rowHeight));
    onscroll();
    select(items[to]);
  }

  new ResizeObserver(redraw).observe(element);
  return {
    element,
    show(all) {
      items = all.length > maxRows ? all.slice(-maxRows) : all;
      redraw();
    },
  };
}
