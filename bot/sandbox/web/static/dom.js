// Elements are built from nodes and strings, so no text is ever parsed as HTML.

export const byId = (id) => document.getElementById(id);

/** `h("button.primary", { onclick }, "Send")`. Empty children and attributes are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const drawn = new WeakMap();

/** Redraws only when `data` has changed, which keeps focus and selected text where they are. */
export function draw(element, data, build) {
  const signature = JSON.stringify(data);
  if (drawn.get(element) === signature) return;
  drawn.set(element, signature);
  element.replaceChildren(...present([build()]));
}

export const counted = (count, one, many) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

const present = (children) => children.flat(Infinity).filter(Boolean);
