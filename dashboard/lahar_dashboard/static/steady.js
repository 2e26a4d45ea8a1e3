// Keeps the rows of a list where the reader has them. Their content is always fresh, but new ones join at the end,
// and those that have gone stay, marked. Lists are sorted again on request, or when nobody is looking.

const IDLE_MS = 120_000;

const lists = new Map();
let lastInput = Date.now();

for (const type of ["pointermove", "pointerdown", "keydown", "scroll"]) {
  addEventListener(type, () => (lastInput = Date.now()), { capture: true, passive: true });
}

// Another `context`, such as another filter, starts the list afresh. `elsewhere` has news of rows that no longer
// belong in it. It grows to at most `room` rows; with no room, new ones wait to be sorted in.
export function steady(name, fresh, { key = "name", context = "", elsewhere = [], room = Infinity } = {}) {
  const before = lists.get(name);
  let rows = fresh;
  if (before?.context === context) {
    const known = new Map([...elsewhere, ...fresh].map((row) => [row[key], row]));
    const shown = new Set(before.rows.map((row) => row[key]));
    const kept = before.rows.map((row) => ({ ...row, ...known.get(row[key]), gone: !known.has(row[key]) }));
    const arrivals = fresh.filter((row) => !shown.has(row[key])).map((row) => ({ ...row, late: kept.length > 0 }));
    rows = [...kept, ...arrivals].slice(0, Math.max(room, kept.length));
  }
  lists.set(name, { context, rows });
  const unsorted = rows.length !== fresh.length || rows.some((row, place) => row[key] !== fresh[place][key]);
  return { rows, unsorted };
}

export const shownIn = (name) => lists.get(name)?.rows ?? [];

export function sortAgain() {
  lists.clear();
  dispatchEvent(new Event("redraw"));
}

export function sortIfUnwatched() {
  const isWatched = document.querySelector("main :is(:hover, :focus), #panel") || !getSelection().isCollapsed;
  if (!isWatched && Date.now() - lastInput > IDLE_MS) lists.clear();
}
