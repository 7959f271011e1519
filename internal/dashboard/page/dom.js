// The only ways that data gets into the page. All of them make text, never markup.

export const $ = (selector, within = document) => within.querySelector(selector);

// Control and format characters could reorder or hide the text around them.
const legible = (text) => String(text).replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, "\ufffd");

const nodes = (children) => children.filter(Boolean).map((child) => (child instanceof Node ? child : legible(child)));

// el("p.hint", "text", child) makes an element. Children that are falsy are left out.
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...nodes(children));
  return node;
}

// setText leaves text that is the same alone, and so any selection in it.
export function setText(node, text) {
  const shown = legible(text);
  if (node.textContent !== shown) node.textContent = shown;
}

// prose returns the parts of a message, with its `commands` as code.
export const prose = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", part) : part));

const drawn = new WeakMap();

// fill replaces a node's children, unless they were made from the same data.
export function fill(node, data, make) {
  const stamp = JSON.stringify(data);
  if (drawn.get(node) === stamp) return;
  drawn.set(node, stamp);
  node.replaceChildren(...nodes(make(data)));
}

// sync gives a parent one child for each item, in order, and keeps the child of a key
// that it has already. The child with the focus is never moved, since it would lose it.
export function sync(parent, items, keyOf, make, update) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const wanted = items.map((item) => {
    const key = keyOf(item);
    const child = old.get(key) ?? make(item);
    if (!old.delete(key)) child.dataset.key = key;
    update(child, item);
    return child;
  });
  old.forEach((child) => child.remove());
  const focused = wanted.find((child) => child.contains(document.activeElement));
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next || child === focused) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}
