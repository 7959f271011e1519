// What is no listed machine: broken site files, and machines that no file lists.

import { $, el, fill, prose, setText, sync } from "./dom.js";
import { matcher } from "./filter.js";
import { age, count, number } from "./words.js";

const MOST_ERRORS = 10;
const MOST_STRANGERS = 50;

export function drawBroken(errors) {
  $("#broken").hidden = errors.length === 0;
  fill($("#broken ul"), errors.slice(0, MOST_ERRORS), (shown) =>
    shown.map((e) => el("li", el("b.place", e.line ? `${e.file}:${e.line}` : e.file), " ", ...prose(e.message))));
  const rest = errors.length - MOST_ERRORS;
  fill($("#broken .hint"), rest, () => (rest > 0 ? prose(`And ${count(rest, "more error")}, which \`rackwake check\` lists.`) : []));
}

export function drawUnlisted(strangers, now) {
  const matches = matcher();
  const found = strangers.filter((s) => matches(s.mac, "unlisted", ...describe(s)));
  $("#unlisted").hidden = found.length === 0;
  setText($("#unlisted .count"), number(found.length));
  sync($("#unlisted ul"), found.slice(-MOST_STRANGERS).reverse(), (s) => s.mac, makeStranger, (item, s) => {
    fill($(".said", item), describe(s), (parts) => parts.map((part) => el("bdi", part)));
    setText($(".age", item), `${age(now, s.last_seen)} ago`);
    setText($("code", item), s.entry);
  });
  const rest = found.length - MOST_STRANGERS;
  setText($("#unlisted .rest"), rest > 0 ? `And ${number(rest)} that came earlier, which the filter finds.` : "");
}

function describe(s) {
  const labelled = [["serial", s.serial], ["UUID", s.uuid], ["on", s.interface], ["relay", s.relay], ["switch", s.switch], ["port", s.port]];
  return [s.arch, s.firmware, ...labelled.map(([label, value]) => value && `${label} ${value}`)].filter(Boolean);
}

const makeStranger = (s) => el("li", el("b.place", s.mac), el("span.said"), el("span.age"), el("code"));
