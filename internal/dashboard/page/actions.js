// What an operator can do to a machine. Each action asks first, and resolves to what
// came of it, or to nothing if the answer was no.

import { call, Refusal } from "./api.js";
import { confirm } from "./confirm.js";
import { el, prose } from "./dom.js";

const action = (run) => async (machine, stillOpen) => {
  try {
    const text = await run(machine, { names: [machine.name] }, stillOpen);
    return text && { text };
  } catch (error) {
    const unknown = "The server did not answer, so this may or may not have been done. The events will tell.";
    return { failed: true, text: error instanceof Refusal ? `Refused: ${error.message}` : unknown };
  }
};

const told = (changes) => changes.map((change) => `${change.name}: ${change.text}.`).join(" ");

// The fingerprint that was shown goes back, so no other key can be approved in its place.
export const approve = action(async ({ name, claimant: { fingerprint, from, rival } }, selection) => {
  const terms = [
    el("p", `A key${from && ` from ${from}`} has claimed it. Approve only if the machine's console shows this fingerprint:`),
    el("p.fingerprint", fingerprint),
    rival && el("p.note.tone-warn", `Its ticket was also shown by ${rival}.`),
    el("p.hint", "If the console shows another, someone else holds the claim: reprovision the machine."),
  ];
  if (!(await confirm({ question: `Approve ${name}?`, terms, yes: "Approve this key" }))) return;
  await call("approve", { ...selection, fingerprint });
  return `Approved key ${fingerprint}.`;
});

// The plan that was shown goes back, and the server refuses if it would now do anything else.
export const reprovision = action(async ({ name }, selection, stillOpen) => {
  const plan = await call("plan", selection);
  if (!stillOpen()) return;
  const wiped = plan.changes.filter((change) => change.disk);
  const terms = [
    ...wiped.map((c) => el("p.note.tone-bad", el("b", "Wipes ", el("code", c.disk), ` of ${c.name}`), " at its next netboot.")),
    ...(plan.warnings ?? []).map((warning) => el("p.note.tone-warn", el("b", "Warning: "), ...prose(warning))),
    el("p", `This voids the ticket and the key of ${name}${wiped.length ? "" : ", which has no disk to wipe"}.`),
    el("p.hint", `It does not restart the machine. You can cancel until ${wiped.length ? "the install begins" : "it claims anew"}.`),
  ];
  if (!(await confirm({ question: `Reprovision ${name}?`, terms, yes: wiped.length ? "Wipe and reprovision" : "Reprovision", risky: true }))) return;
  return told(await call("reprovision", { ...selection, confirmed: plan }));
});

export const undo = action(async ({ name }, selection) => {
  const terms = [el("p", "It goes back to what it was before, with its old key.")];
  if (!(await confirm({ question: `Cancel the reprovision of ${name}?`, terms, yes: "Cancel the reprovision" }))) return;
  return told(await call("cancel", selection));
});

// The stamp of what was shown goes back, so no later edit is accepted with it.
export const acceptDrift = action(async ({ name, edits, stamp }, selection) => {
  const terms = [el("ul", ...edits.map((edit) => el("li", edit))), el("p.hint", "Nothing changes on the machine.")];
  if (!(await confirm({ question: `Accept the drift of ${name}?`, terms, yes: "Accept it as it is" }))) return;
  return (await call("accept-drift", { ...selection, stamp })) ? "Drift accepted." : "There was no drift to accept.";
});
