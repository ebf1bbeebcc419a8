import { byId, counted, draw, h } from "./dom.js";
import { showOnHome } from "./home.js";
import { act, look } from "./session.js";
import { showOpenThread } from "./threads.js";

const ICONS = { dm: "@", home: "⌂" };
const SKIPS = { "+1 hour": 1, "+1 day": 24, "+1 week": 168 }; // in hours

const read = new Map(); // how many messages each channel had when it was last looked at
let isFirst = true;

export function showSidebar({ company, model, directory, channel, now, suggestions }) {
  if (isFirst) for (const each of [...directory.customers, ...directory.dms, ...directory.others]) read.set(each.id, each.messages);
  isFirst = false;
  read.set(channel.id, channel.messages);

  byId("company").textContent = company;
  byId("model").textContent = model ? `Answering with ${model}` : "Quoting past fixes. Add --claude for written answers.";
  byId("filter").hidden = !directory.filtered;
  const data = [directory, channel.id];
  draw(byId("customers"), data, () => [
    directory.customers.map((each) => entry(each, channel)),
    directory.more && h("p", null, `${counted(directory.more, "more customer", "more customers")}. Type to narrow.`),
    !directory.customers.length && h("p", null, "No customer matches."),
    directory.dms.map((each) => entry(each, channel)),
  ]);
  draw(byId("others"), data, () => directory.others.map((each) => entry(each, channel)));
  draw(byId("clock"), now, () => now && clock(now));
  draw(byId("suggestions"), suggestions, () => [
    suggestions.length && h("h2", null, "Things to try"),
    suggestions.map(suggestion),
  ]);
}

function clock(now) {
  const format = { weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit" };
  const skip = ([label, hours]) => h("button", { onclick: () => act({ do: "skip", hours }) }, label);
  return [
    h("h2", null, "Clock: ", h("time", { datetime: now }, new Date(now).toLocaleString([], format))),
    h("div", null, Object.entries(SKIPS).map(skip)),
  ];
}

function suggestion({ title, hint }) {
  async function onclick({ currentTarget: button }) {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    const done = await act({ do: "try", title });
    if (done?.words) showOnHome(done.words);
    else if (done) showOpenThread();
    button.ariaBusy = null;
  }
  return h("button.suggestion", { onclick }, h("span", null, title), h("small", null, hint));
}

function entry({ id, name, kind, messages }, current) {
  const unread = messages - (read.get(id) ?? 0);
  async function onclick() {
    await look({ channel: id, thread: "" });
    if (kind === "home") act({ do: "open_home" }); // As in Slack, the bot hears of each visit.
  }
  return h(
    "button.channel",
    { "aria-current": id === current.id, onclick },
    h("i", { "aria-hidden": true }, ICONS[kind] ?? "#"),
    h("span", null, name),
    unread > 0 && h("b", { title: "Unread" }, String(unread)),
  );
}
