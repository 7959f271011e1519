// The question before a change.

import { $, setText } from "./dom.js";

const dialog = $("#confirm");

// confirm resolves to whether the operator agreed. Nothing redraws the terms while
// they are shown, and the focus starts on the button that changes nothing.
export function confirm({ question, terms, yes, risky }) {
  setText($("#question"), question);
  $("#terms").replaceChildren(...terms.filter(Boolean));
  setText($("#yes"), yes);
  $("#yes").className = risky ? "danger" : "primary";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

$("#no").addEventListener("click", () => dialog.close());
// The second click of a double click was not aimed at this button.
$("#yes").addEventListener("click", (event) => event.detail < 2 && dialog.close("yes"));
