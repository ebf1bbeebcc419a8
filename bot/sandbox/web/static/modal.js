import { byId, draw, h } from "./dom.js";
import { act } from "./session.js";

export function showModal(modal) {
  const dialog = byId("modal");
  draw(dialog, modal, () => modal && form(modal));
  if (!modal) return dialog.close();
  dialog.oncancel = () => act({ do: "close", modal: modal.id });
  if (!dialog.open) dialog.showModal();
}

function form({ id, title, submit, fields }) {
  const onsubmit = (event) => {
    event.preventDefault();
    act({ do: "close", modal: id, values: Object.fromEntries(new FormData(event.target)) });
  };
  const field = ({ id, label, value, required, error }) =>
    h("label", null, label, h("textarea", { name: id, required, rows: 9 }, value), error && h("small", null, error));
  return h(
    "form",
    { onsubmit },
    h("h2", { id: "modal-title" }, title),
    fields.map(field),
    h(
      "div.buttons",
      null,
      h("button", { type: "button", onclick: () => act({ do: "close", modal: id }) }, "Cancel"),
      h("button.primary", null, submit),
    ),
  );
}
