// Asks for the state every two seconds, and at once when the user picks something.

import { chosen } from "./choice.js";
import { shownIn } from "./steady.js";

const PAUSE_MS = 2000;
const PATIENCE_MS = 10000;

// It calls back with the state, or with the words for why there is none. It returns a function that asks at once.
export function poll(onAnswer) {
  let latest = 0;
  let timer;

  async function refresh() {
    clearTimeout(timer);
    const turn = ++latest;
    const answer = await ask(chosen());
    if (turn !== latest) return; // The user has picked something else meanwhile.
    if (!document.hidden) timer = setTimeout(refresh, PAUSE_MS);
    onAnswer(answer);
  }

  document.addEventListener("visibilitychange", refresh);
  refresh();
  return refresh;
}

async function ask(choice) {
  const query = new URLSearchParams({ ...choice, shown: shownIn("jobs").map((row) => row.uid) });
  try {
    const reply = await fetch(`state?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (reply.ok) return { state: { ...(await reply.json()), choice } };
    return { failure: `The dashboard refused: ${await reply.text()}` };
  } catch {
    return { failure: "lahar dashboard does not answer. Is it still running?" };
  }
}
