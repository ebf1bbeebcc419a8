// Draws the tree that the server makes of Slack's markup.

import { h } from "./dom.js";
import { look } from "./session.js";

const TAGS = new Set("p strong em s code pre blockquote mark ul ol li hr table thead tbody tr th td".split(" "));
const PERMALINK = /^https:\/\/example\.slack\.com\/archives\/(\w+)\/p(\d+)(\d{6})/;

export function markup(node) {
  if (typeof node === "string") return node;
  const children = node.children.map(markup);
  return node.tag === "a" ? link(node.href, children) : h(TAGS.has(node.tag) ? node.tag : "span", null, children);
}

/** A link into the stand-in Slack opens that thread here. */
export function link(href, children) {
  if (!/^https?:\/\//i.test(href ?? "")) return h("span", null, children);
  const [, channel, seconds, micros] = href.match(PERMALINK) ?? [];
  if (!channel) return h("a", { href, target: "_blank", rel: "noreferrer" }, children);
  const onclick = (event) => {
    event.preventDefault();
    look({ channel, thread: `${seconds}.${micros}` });
  };
  return h("a", { href: "#", onclick }, children);
}
