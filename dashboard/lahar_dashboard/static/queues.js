// The queue tree: what each queue uses, deserves and may hold.

import { chosen, linkToFilter } from "./choice.js";
import { card, cell, classes, empty, faint, legend, percent, sortButton, table } from "./parts.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { amount, number, resourceName } from "./words.js";

const PARTS = ["used", "deserved", "limit"];

export function queuesCard({ queues, map, resource }) {
  if (queues.gap || !queues.rows.length) return card("queues", "Queues", [], empty(queues.gap || "No queues."));
  // One scale for all bars, so that they can be compared: the whole cluster, where its size is known.
  const capacity = map.racks.reduce((sum, rack) => sum + rack.capacity, 0);
  const sizes = queues.rows.flatMap((queue) => (capacity ? [queue.used] : PARTS.map((part) => queue[part] ?? 0)));
  const scale = sizes.reduce((most, size) => Math.max(most, size), capacity || 1);
  const list = steady("queues", queues.rows);
  const columns = [
    ["name", "Queue"],
    ["share", resourceName(resource)],
    ["figure", "Used"],
    ["figure", "Deserved"],
    ["figure", "Limit"],
    ["figure running-jobs", "Running"],
    ["figure", "Waiting"],
  ];
  return card(
    "queues",
    "Queues",
    [sortButton(list), legend(PARTS.map((part) => [part, part]))],
    h(
      "div",
      { class: "scrolls" },
      table(
        columns,
        list.rows.map((queue) => row(queue, resource, scale)),
      ),
    ),
  );
}

function row(queue, resource, scale) {
  const isChosen = chosen().queue === queue.name;
  const inScale = PARTS.filter((part) => queue[part] !== null && queue[part] <= scale);
  const bar = inScale.map((part) => h("i", { key: part, class: part, style: { "--at": percent(queue[part], scale) } }));
  const depth = queue.late ? 0 : queue.depth; // A new one is not below its parent yet.
  return h(
    "tr",
    { key: queue.name, class: classes(isChosen && "chosen", queue.gone && "gone") },
    h(
      "td",
      { class: "name", style: { "--depth": String(depth) } },
      h("a", { class: "title", href: linkToFilter({ queue: isChosen ? "" : queue.name }) }, queue.name),
      queue.late && queue.parent && faint(` in ${queue.parent}`),
    ),
    cell("share", h("div", { class: "bar" }, bar), h("div", { class: "marks" }, marks(queue, resource))),
    PARTS.map((part) => cell("figure", queue[part] === null ? faint("–") : amount(resource, queue[part]))),
    cell("figure running-jobs", queue.running ? number(queue.running) : faint("0")),
    cell("figure", queue.waiting ? number(queue.waiting) : faint("0")),
  );
}

function marks({ gone, state, overShare, belowGuarantee, guarantee }, resource) {
  const mark = (tone, words) => h("span", { class: `mark ${tone}` }, words);
  const others = (resources) => `: ${resources.map(resourceName).join(", ")}`;
  if (gone) return mark("stopped", "Deleted");
  return [
    state && state !== "Open" && mark("stopped", state),
    belowGuarantee.length > 0 &&
      mark(
        "troubled",
        `Below guarantee${belowGuarantee.includes(resource) ? ` of ${amount(resource, guarantee)}` : others(belowGuarantee)}`,
      ),
    overShare.length > 0 && mark("waiting", `Over its share${overShare.includes(resource) ? "" : others(overShare)}`),
  ];
}
