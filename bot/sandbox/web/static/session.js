// Where the user is looking, and the calls to the server.

import { byId } from "./dom.js";

const POLL_MS = 250;
const STOPPED = "The sandbox has stopped. Run casekeep sandbox to start another.";

export const looking = { channel: "", part: "customer", thread: "", filter: "" };
Object.assign(looking, Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

let render;
let requests = 0;
let toastTimer;

export async function watch(onView) {
  render = onView;
  let seen;
  for (;;) {
    const version = document.hidden && seen ? seen : await call("version");
    if (version && version !== seen && (await refresh())) seen = version;
    await new Promise((resolve) => setTimeout(resolve, version ? POLL_MS : 10 * POLL_MS));
  }
}

export function look(changes) {
  Object.assign(looking, changes);
  const { filter, ...place } = looking;
  history.replaceState(null, "", `#${new URLSearchParams(place)}`);
  return refresh();
}

/** Resolves to whether it was done. */
export async function act(action) {
  const body = JSON.stringify({ channel: looking.channel, part: looking.part, ...action });
  const done = await call("act", { method: "POST", body });
  if (done) look(done.thread ? { thread: done.thread } : {});
  return Boolean(done);
}

async function refresh() {
  const request = ++requests;
  const view = await call(`view?${new URLSearchParams(looking)}`);
  if (view && request === requests) {
    looking.channel = view.channel.id;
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
