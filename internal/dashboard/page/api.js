// The admin API, and the token for it. The token is kept for this tab and this origin
// only. It is no cookie, so the browser never sends it by itself.

const KEY = "rackwake-token";

export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  drop: () => sessionStorage.removeItem(KEY),
};

// A Refusal is the server's own answer. Any other error means that there was none.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function call(name, input, patience = 30_000) {
  const reply = await fetch(`v1/${name}`, {
    method: "POST",
    // A token needs no escaping, but a header cannot carry all that may be typed.
    headers: { Authorization: `Bearer ${encodeURI(token.get() ?? "")}`, "Content-Type": "application/json" },
    body: JSON.stringify(input),
    redirect: "error",
    signal: AbortSignal.timeout(patience),
  });
  if (!reply.ok) throw new Refusal(reply.status, (await reply.text()).trim());
  return reply.json();
}
