// Where the user is looking, and the calls to the server.

import { byId } from "./dom.js";

const POLL_MS = 250;
const STOPPED = "The sandbox has stopped. Run casekeep sandbox to start another.";
const START = { channel: "", part: "customer", thread: "" };

const fromAddress = () => ({ ...START, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

export const looking = { filter: "", ...fromAddress() };

let render;
let requests = 0;
let toastTimer;

showPane(history.state ?? (location.hash ? "main" : "nav")); // A newcomer starts at the things to try.
history.replaceState(document.body.dataset.pane, "");

addEventListener("popstate", ({ state }) => {
  Object.assign(looking, fromAddress());
  showPane(state ?? "main");
  refresh();
});

export async function watch(onView) {
  render = onView;
  let seen;
  for (;;) {
    const version = document.hidden && seen ? seen : await call("version");
    if (version && version !== seen && (await refresh())) seen = version;
    await new Promise((resolve) => setTimeout(resolve, version ? POLL_MS : 10 * POLL_MS));
  }
}

/** A move to another channel or pane is a step in the browser's history, so that Back returns from it. */
export function look(changes, pane = "channel" in changes ? "main" : document.body.dataset.pane) {
  const isOtherPane = pane !== document.body.dataset.pane && byId("panes").checkVisibility();
  const hasMoved = isOtherPane || ("channel" in changes && changes.channel !== looking.channel);
  Object.assign(looking, changes);
  history[hasMoved ? "pushState" : "replaceState"](pane, "", address());
  showPane(pane);
  return refresh();
}

function address() {
  const { filter, ...place } = looking;
  return `#${new URLSearchParams(place)}`;
}

/** On a phone, one of "nav", "main" and "aside" fills the screen. */
function showPane(pane) {
  document.body.dataset.pane = pane;
  for (const tab of byId("panes").children) tab.ariaPressed = String(tab.value === pane);
}

/** Resolves to the server's answer, which may name a place to look at, or to null if it failed. */
export async function act(action) {
  const body = JSON.stringify({ channel: looking.channel, part: looking.part, ...action });
  const done = await call("act", { method: "POST", body });
  const { words, ...place } = done ?? {};
  if (done) await look(place);
  return done;
}

async function refresh() {
  const request = ++requests;
  const view = await call(`view?${new URLSearchParams(looking)}`);
  if (view && request === requests) {
    Object.assign(looking, { channel: view.channel.id, thread: view.thread });
    if (!location.hash) history.replaceState(history.state, "", address()); // Back must lead to a channel.
    render(view);
  }
  return Boolean(view);
}

async function call(path, options) {
  try {
    const response = await fetch(path, options);
    if (response.ok) return await response.json();
    toast(await response.text());
  } catch {
    toast(STOPPED);
  }
  return null;
}

function toast(text) {
  const element = Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), 7000);
}
