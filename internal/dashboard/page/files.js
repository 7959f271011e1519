// A machine's rendered files. The server has taken the secrets out.

import { $, el, fill, prose, setText, sync } from "./dom.js";

export function drawFiles(files) {
  sync($("#files"), files, (file) => file.path, makeFile, (item, file) => {
    setText($(".tag", item), file.withheld ? "withheld" : "");
    fill($("div", item), file, () => [
      file.withheld
        ? el("p.hint", `Not shown, since ${file.withheld}. `, ...prose("See `rackwake render --file`."))
        : el("pre", file.text.replaceAll("\r\n", "\n") || "(empty)"),
    ]);
  });
}

const makeFile = (file) => el("details", el("summary", el("span.place", file.path), " ", el("span.tag")), el("div"));
