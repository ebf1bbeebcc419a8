// The side panel: what memory supplied, what it learned, and what else it holds.

import { byId, draw, h } from "./dom.js";
import { link } from "./markup.js";

const DAY = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric" });

const note = (text) => h("p.note", null, text);
const section = (name, title, ...body) => h(`section.${name}`, null, h("h3", null, title), body);
const term = ([name, lines]) => [h("dt", null, name), lines.map((line) => h("dd", null, line))];
const terms = (rows) => h("dl", null, rows.map(term));

export function showPanel(panel, ask) {
  const { customer, ticket, account, remembered, playbook } = panel;
  draw(byId("panel"), panel, () => [
    h("header", null, h("h2", null, "Memory"), h("small", null, [customer, ticket?.id].filter(Boolean).join(" · "))),
    h(
      "div",
      null,
      ticket
        ? [supplied(ticket), learned(ticket)]
        : note("Open a ticket's thread to see what memory supplied for each answer, and what it learned."),
      account && section("account", "Their page", terms(Object.entries(account))),
      customer &&
        section(
          "remembered",
          `Latest for ${customer}`,
          remembered.length ? remembered.map((each) => item(each, !ticket && ask)) : note("Nothing else."),
        ),
      playbook &&
        section("remembered", "Playbook", playbook.length ? playbook.map(procedure) : note("No fix is shared yet.")),
    ),
  ]);
}

function supplied({ answers }) {
  const answer = ({ kind, opening, items }, index) => [
    h("p.answer", null, h("b", null, `${kind} ${index + 1} `), opening),
    items.length ? items.map((each) => item(each)) : note("Nothing: it had only the thread to go on."),
  ];
  return section("supplied", "Supplied", answers.length ? answers.map(answer) : note("No answer here has drawn on memory."));
}

function learned({ summary, facts, promises, procedures }) {
  const rows = [
    ["Summary", [summary?.text]],
    ["Fix", summary?.fix],
    ["Outcome", [summary?.outcome]],
    ["Facts", facts],
    ["Decisions", summary?.decisions],
    ["Preferences", summary?.preferences],
    ["Promises", promises],
    ["Procedure", procedures.map(({ id, record }) => `${id}, ${record}`)],
  ].filter(([, lines]) => lines?.some(Boolean));
  return section(
    "learned",
    "Learned",
    rows.length && terms(rows),
    !summary && note("Resolve the thread, with ✅ or the button, to see what it teaches."),
  );
}

function procedure({ id, name, status, record }) {
  return h(
    `div.item.${status}`,
    null,
    h("header", null, h("span.kind", null, status), h("span.id", null, id), h("small", null, record)),
    h("p", { title: name }, name),
  );
}

function item({ id, kind, text, at, url, cited }, ask) {
  return h(
    `div.item.${kind}`,
    null,
    h(
      "header",
      null,
      h("span.kind", null, kind),
      kind !== "fact" && h("span.id", null, link(url, id)),
      cited && h("span.cited", { title: "Linked under the answer" }, "Cited"),
      h("time", { datetime: at }, DAY.format(new Date(at))),
    ),
    h("p", { title: text }, text),
    ask && kind === "ticket" && h("button", { onclick: () => ask(text) }, "Ask this again"),
  );
}
