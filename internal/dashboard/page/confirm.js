// The question before a change.

import { $, setText } from "./dom.js";

const dialog = $("#confirm");
let settle;

// confirm resolves to whether the operator agreed. Nothing redraws the terms while
// they are shown, and the focus starts on the button that changes nothing.
export function confirm({ question, terms, yes, risky }) {
  setText($("#question"), question);
  $("#terms").replaceChildren(...terms.filter(Boolean));
  setText($("#yes"), yes);
  $("#yes").className = risky ? "danger" : "primary";
  dialog.showModal();
  return new Promise((resolve) => (settle = resolve));
}

// The close event comes late, and until the answer is in, the next key would be ignored.
function answer(agreed) {
  dialog.close();
  settle(agreed);
}

$("#no").addEventListener("click", () => answer(false));
// The second click of a double click was not aimed at this button.
$("#yes").addEventListener("click", (event) => event.detail < 2 && answer(true));
dialog.addEventListener("cancel", () => settle(false));
dialog.addEventListener("close", () => dialog.open || settle(false));
