import { h } from "./dom.js";
import { markup } from "./markup.js";
import { act } from "./session.js";

const EMOJI = { white_check_mark: "✅", eyes: "👀", "+1": "👍" };
const TAGS = { bot: "App", engineer: "Support", customer: "Customer" };
const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function message({ ts, at, author, part, ephemeral, blocks, reactions }) {
  const react = (name, label, count) =>
    h("button", { "aria-label": label, onclick: () => act({ do: "react", message: ts, name }) }, EMOJI[name] ?? name, count);
  const given = Object.entries(reactions).map(([name, count]) => react(name, `${count} ${name}`, ` ${count}`));
  return h(
    `div.message.${part}${ephemeral ? ".ephemeral" : ""}`,
    null,
    part === "bot" ? h("img.avatar", { src: "static/icon.svg", "aria-hidden": true }) : h("div.avatar", null, [...author][0]),
    h(
      "div.body",
      null,
      h(
        "header",
        null,
        h("strong", null, author),
        h("span.tag", null, TAGS[part]),
        h("time", { datetime: at }, TIME.format(new Date(at))),
        ephemeral && h("small", null, "Only visible to you"),
      ),
      blocks.map((each) => block(each, ts)),
      given.length && h("div.reactions", null, given),
    ),
    !ephemeral && h("div.tools", null, Object.keys(EMOJI).map((name) => react(name, `React with ${name}`))),
  );
}

function block({ type, nodes, buttons }, ts) {
  const button = ({ label, action, value, style }) =>
    h("button", { class: style, onclick: () => act({ do: "click", message: ts, action, button: value }) }, label);
  return h(
    `div.block.${type}`,
    null,
    nodes.length && h("div.text", null, nodes.map(markup)),
    buttons.length && h("div.buttons", null, buttons.map(button)),
  );
}
