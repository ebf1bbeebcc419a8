import { composer } from "./composer.js";
import { byId, draw, h } from "./dom.js";
import { showHome } from "./home.js";
import { showModal } from "./modal.js";
import { showPanel } from "./panel.js";
import { look, looking, watch } from "./session.js";
import { showSidebar } from "./sidebar.js";
import { followNewest, showThreads } from "./threads.js";

const MODES = {
  auto: "Casekeep answers here itself",
  draft: "Casekeep drafts, and staff send",
  mention: "Casekeep answers when mentioned",
};
const PURPOSES = {
  home: "The support team's queue",
  staff: "Drafts, hand-offs and approvals",
  dm: "A direct message, where receipts arrive too",
  customer: "Not linked to a customer",
};
const PARTS = { customer: "Customer", engineer: "Engineer" };

const boxes = new Map(); // one for each channel, so that unsent text stays with it

byId("filter").addEventListener("input", (event) => look({ filter: event.target.value }));
byId("panes").addEventListener("click", ({ target }) => target.value && look({}, target.value));
byId("skip").addEventListener("click", () => {
  look({}, "main");
  document.querySelector("#compose textarea, #home:not([hidden]) :is(input, button)")?.focus();
});

async function askAgain(text) {
  await look({ channel: looking.channel, part: "customer", thread: "" });
  Object.assign(boxes.get(looking.channel).input, { value: text }).focus();
}

const title = (channel) => (["dm", "home"].includes(channel.kind) ? channel.name : `#${channel.name}`);

function showComposer({ channel, cast, part }) {
  if (!boxes.has(channel.id)) boxes.set(channel.id, composer("New message", null, followNewest));
  const box = boxes.get(channel.id);
  const commands = part === "engineer" ? ", or try /recall" : "";
  box.address(part, `Message ${title(channel)} as ${cast[part]}${commands}`);
  draw(byId("compose"), channel.id, () => channel.kind !== "home" && box.element);
}

function heading({ channel, cast, part }) {
  const choice = ([each, label]) =>
    h(
      `button.${each}`,
      { "aria-pressed": String(each === part), disabled: !cast[each], onclick: () => look({ part: each }) },
      label,
    );
  return [
    h("div", null, h("h1", null, title(channel)), h("small", null, MODES[channel.mode] ?? PURPOSES[channel.kind])),
    h("div.switch", { role: "group", "aria-label": "Play as" }, h("small", null, "Play as"), Object.entries(PARTS).map(choice)),
  ];
}

watch((view) => {
  draw(byId("heading"), [view.channel.id, view.channel.mode, view.part], () => heading(view));
  showComposer(view);
  showSidebar(view);
  showThreads(view);
  showHome(view);
  showPanel(view.panel, askAgain);
  showModal(view.modal);
});
