import { blocks } from "./blocks.js";
import { byId, draw, h } from "./dom.js";
import { act } from "./session.js";

/** The modal that the bot has opened, if any. */
export function showModal(modal) {
  const dialog = byId("modal");
  draw(dialog, modal, () => modal && form(modal));
  if (!modal) return dialog.close();
  dialog.oncancel = () => act({ do: "close", modal: modal.id });
  if (!dialog.open) dialog.showModal();
}

function form({ id, title, submit, close, blocks: content }) {
  const onsubmit = (event) => {
    event.preventDefault();
    const filled = new FormData(event.target); // It leaves out the boxes that are not ticked.
    const fields = [...event.target.querySelectorAll(".field [name]")];
    const values = fields.map(({ name }) => [name, filled.getAll(name).join(" ")]);
    if (submit) act({ do: "close", modal: id, values: Object.fromEntries(values) });
  };
  return h(
    "form",
    { onsubmit },
    h("h2", { id: "modal-title" }, title),
    blocks(content, id),
    h(
      "footer.buttons",
      null,
      h("button", { type: "button", onclick: () => act({ do: "close", modal: id }) }, close),
      submit && h("button.primary", null, submit),
    ),
  );
}
