// Slack's blocks, on any surface: a message (by its `ts`), a modal or the Home tab (by their ids).

import { h } from "./dom.js";
import { link, markup } from "./markup.js";
import { act } from "./session.js";

export const blocks = (list, surface) => list.map((each) => block(each, surface));

function block({ type, nodes, elements }, surface) {
  if (type === "divider") return h("hr");
  if (type === "input") return input(elements[0], surface);
  const element = (each) => (each.type === "button" ? button(each, surface) : control(each, surface));
  return h(
    `div.block.${type}`,
    type === "header" ? { role: "heading", "aria-level": 2 } : null,
    nodes.length && h("div.text", null, nodes.map(markup)),
    elements.length && h("div.buttons", null, elements.map(element)),
  );
}

function button({ label, action, value, style, url, question }, surface) {
  if (url) return link(url, label);
  const onclick = () => (!question || confirm(question)) && act({ do: "click", surface, action, value });
  return h("button", { type: "button", class: style, onclick }, label);
}

function input(element, surface) {
  if (element.type === "checkboxes") return h("fieldset.field", null, h("legend", null, element.label), boxes(element));
  return h("label.field", null, h("span", null, element.label), control(element, surface));
}

function boxes({ block, options }) {
  return options.map(([text, value]) => h("label", null, h("input", { type: "checkbox", name: block, value }), text));
}

function control({ type, label, placeholder, block, action, value, options, multiline, required, sends }, surface) {
  const send = (event) => sends && act({ do: "choose", surface, block, action, value: event.target.value });
  const shared = { name: block, required, "aria-label": label || "More" };
  if (type === "plain_text_input") {
    if (multiline) return h("textarea", { ...shared, placeholder, rows: 8 }, value);
    return h("input", { ...shared, placeholder, value, onkeydown: (event) => event.key === "Enter" && send(event) });
  }
  const option = ([text, each]) => h("option", { value: each, selected: each === value }, text);
  const mayBeEmpty = !required && !sends;
  const prompt = h("option", { disabled: !mayBeEmpty, selected: !value }, placeholder || (mayBeEmpty ? "None" : "⋯"));
  prompt.value = "";
  return h("select", { ...shared, onchange: send, onkeydown: openOnArrow }, prompt, options.map(option));
}

/** On a closed menu, an arrow key would choose the next option at once, and so act on it. */
function openOnArrow(event) {
  if (!event.key.startsWith("Arrow") || !event.target.showPicker) return;
  event.preventDefault();
  event.target.showPicker();
}
