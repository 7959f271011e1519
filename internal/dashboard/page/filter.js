// Which machines are shown: the words in the filter, and the chip that is pressed.

import { $, el, setText, sync } from "./dom.js";
import { number, STATES } from "./words.js";

const CHIPS = [
  { key: "all", label: "All", takes: () => true },
  { key: "attention", label: "Needs attention", takes: (row) => row.problem !== "" },
  ...STATES.map((state) => ({ key: state, label: state, takes: (row) => row.state === state })),
];

let pressed = CHIPS[0];
let changed;

export function onFilter(draw) {
  changed = draw;
  $("#filter").addEventListener("input", draw);
}

// matcher returns a test of whether some texts hold each word of the filter. A MAC may have hyphens.
export function matcher() {
  const words = $("#filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return () => true;
  return (mac, ...texts) => {
    const text = [mac, mac.replaceAll(":", "-"), ...texts].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

// choose returns the rows to show, and counts those of each chip.
export function choose(rows) {
  const matches = matcher();
  const found = rows.filter((r) => matches(r.mac, r.name, r.cluster, r.role, r.ip, r.state, r.step, r.problem, r.message));
  sync($("#chips"), CHIPS, (chip) => chip.key, makeChip, (button, chip) => {
    const n = found.filter(chip.takes).length;
    button.setAttribute("aria-pressed", chip === pressed);
    button.classList.toggle("none", n === 0);
    setText($("b", button), number(n));
  });
  return found.filter(pressed.takes);
}

function makeChip(chip) {
  const button = el(`button.chip.tone-${chip.key === "attention" ? "bad" : chip.key}`, el("span", chip.label), " ", el("b"));
  button.addEventListener("click", () => {
    pressed = chip === pressed ? CHIPS[0] : chip;
    changed();
  });
  return button;
}
