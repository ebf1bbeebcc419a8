import { composer } from "./composer.js";
import { byId, draw, h } from "./dom.js";
import { showModal } from "./modal.js";
import { showPanel } from "./panel.js";
import { look, watch } from "./session.js";
import { showSidebar } from "./sidebar.js";
import { followNewest, showThreads } from "./threads.js";

const MODES = {
  auto: "Casekeep answers here itself",
  draft: "Casekeep drafts, and staff send",
  mention: "Casekeep answers when mentioned",
};
const PURPOSES = {
  staff: "Drafts, hand-offs and approvals",
  dm: "A direct message, where receipts arrive too",
  customer: "Not linked to a customer",
};
const PARTS = { customer: "Customer", engineer: "Engineer" };

const box = composer("New message", null, followNewest);
byId("compose").append(box.element);
byId("filter").addEventListener("input", (event) => look({ filter: event.target.value }));

async function suggest({ channel, part, text }) {
  await look({ channel, part, thread: "" });
  box.fill(text);
}

const title = (channel) => (channel.kind === "dm" ? channel.name : `#${channel.name}`);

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
  const { channel, cast, part } = view;
  draw(byId("heading"), [channel.id, channel.mode, part], () => heading(view));
  const commands = part === "engineer" ? ", or try /recall" : "";
  box.address(part, `Message ${title(channel)} as ${cast[part]}${commands}`);
  showSidebar(view, suggest);
  showThreads(view);
  showPanel(view.panel, (text) => suggest({ channel: channel.id, part: "customer", text }));
  showModal(view.modal);
});
