// The keyboard. A grid is one stop for Tab, however many machines it has.

import { $ } from "./dom.js";

const board = $("#clusters");

board.addEventListener("focusin", ({ target }) => {
  if (!target.matches(".tile")) return;
  $('[tabindex="0"]', target.parentElement)?.setAttribute("tabindex", "-1");
  target.tabIndex = 0;
});

board.addEventListener("keydown", (event) => {
  if (!event.target.matches(".tile") || event.altKey || event.ctrlKey || event.metaKey) return;
  const grid = event.target.parentElement;
  const tiles = [...grid.children];
  const at = tiles.indexOf(event.target);
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: tiles.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  tiles[to]?.focus();
});

$("#filter").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  $(".tile")?.focus();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || $("dialog[open]")) return;
  event.preventDefault();
  $("#filter").focus();
  $("#filter").select();
});
