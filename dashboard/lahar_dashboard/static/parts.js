// Small pieces that all views are made of.

import { chosen, linkToFilter } from "./choice.js";
import { h } from "./preact.js";
import { sortAgain } from "./steady.js";

export const classes = (...names) => names.filter(Boolean).join(" ");
export const faint = (...children) => h("span", { class: "faint" }, ...children);
export const empty = (text) => h("p", { class: "empty" }, text);
export const notes = (texts) => texts.filter(Boolean).map((text) => h("p", { key: text, class: "note" }, text));
export const cell = (kind, ...children) => h("td", { class: kind }, ...children);
export const dotted = (...parts) => parts.filter(Boolean).flatMap((part, place) => (place ? [" · ", part] : [part]));
export const percent = (part, whole) => `${whole ? Math.min(Math.max((100 * part) / whole, 0), 100) : 0}%`;

export function badge({ phase, standing, gone }, whenGone = "Deleted") {
  return h("span", { class: `badge ${gone ? "stopped" : standing}` }, gone ? whenGone : phase);
}

// Each column is a pair: its class, and its title.
export function table(columns, rows) {
  const head = columns.map(([kind, title]) => h("th", { class: kind, scope: "col" }, title));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows));
}

export function card(id, title, controls, ...children) {
  const heading = h("div", { class: "heading" }, h("h2", {}, title), ...controls);
  return h("section", { id, key: id, "aria-label": title }, heading, ...children);
}

// Each entry is a pair: the class of its swatch, and its meaning.
export function legend(entries) {
  return h(
    "div",
    { class: "legend" },
    entries.map(([kind, words]) => h("span", {}, h("i", { class: kind }), words)),
  );
}

export function tabs(id, label, links) {
  const tab = ({ href, current, content }) => h("a", { href, "aria-current": current ? "true" : null }, content);
  return h("nav", { id, class: "tabs", "aria-label": label }, links.map(tab));
}

// It keeps its room while it is hidden, so that nothing moves when it shows.
export function sortButton(...lists) {
  const unsorted = lists.some((list) => list.unsorted);
  return h("button", { class: classes("sort", !unsorted && "unseen"), onClick: sortAgain }, "Sort again");
}

export function queueFilter() {
  const { queue } = chosen();
  const undo = { class: "chip", href: linkToFilter({ queue: "" }), "aria-label": `Stop filtering by queue ${queue}` };
  return queue ? h("a", undo, `Queue ${queue} ✕`) : null;
}
