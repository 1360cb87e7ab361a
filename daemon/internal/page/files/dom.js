// All that reaches the screen passes through here, as text.

// These would hide or reorder what is around them.
const unseen = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const spell = (c) => `⟨U+${c.codePointAt(0).toString(16).toUpperCase().padStart(4, '0')}⟩`;

const nodes = (children) => children.flat(Infinity).filter(Boolean).map((c) => (c instanceof Node ? c : String(c).replace(unseen, spell)));

// h makes an element from "tag.class". Children that are falsy are left out.
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

export const button = (label, onclick, kind = 'plain') => h(`button.${kind}`, { type: 'button', onclick }, label);

// A name is one line, whatever it holds.
export const name = (text) => h('bdi.name', {}, text.replace(/[\n\t]/g, spell));

// fill leaves the children that are the same, with their handlers. If it replaces the
// control that has the focus, that goes to its twin, or else to the view.
export function fill(parent, ...children) {
  const fresh = [...h('div', {}, children).childNodes];
  const focused = parent.contains(document.activeElement) && document.activeElement;
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
  if (focused && !focused.isConnected) {
    const twin = [...parent.querySelectorAll(focused.tagName)].find((e) => e.href === focused.href && e.textContent === focused.textContent);
    (twin ?? document.querySelector('main')).focus({ preventScroll: true });
  }
}
