import { chosen, linkTo } from "./choice.js";
import { cell, el, empty, faint, heading, table } from "./dom.js";
import { amount, number, resourceName } from "./words.js";

export function queuesPanel({ queues, racks, sight }, resource) {
  if (sight.hidden.includes("queues")) return [heading("Queues"), empty("You may not list queues.")];
  // One scale for all bars, so that they can be compared: the whole cluster, where its size is known.
  const capacity = racks.flatMap((rack) => rack.nodes).reduce((sum, node) => sum + (node.capacity[resource] ?? 0), 0);
  const sizes = queues.flatMap(({ used, deserved, limit }) => (capacity ? [used] : [used, deserved, limit]));
  const scale = sizes.reduce((most, size) => Math.max(most, size[resource] ?? 0), capacity || 1);
  const legend = ["used", "deserved", "limit"].map((part) => el("span", {}, el("i", { class: part }), part));
  const titles = ["Queue", resourceName(resource), "Used", "Deserved", "Limit", "Running", "Waiting"];
  return [
    heading("Queues", el("div", { class: "legend" }, legend)),
    el("div", { class: "scrolls" }, table(titles, queues.map((queue) => row(queue, resource, scale)))),
  ];
}

function row(queue, resource, scale) {
  const isChosen = chosen().queue === queue.name;
  const parts = { used: queue.used[resource] ?? 0, deserved: queue.deserved[resource], limit: queue.limit[resource] };
  const marks = Object.entries(parts).filter(([, value]) => value <= scale);
  const bar = marks.map(([part, value]) => el("i", { class: part, style: { "--at": `${(100 * value) / scale}%` } }));
  const link = { href: linkTo({ queue: isChosen ? "" : queue.name, page: 0 }), title: "Show only its jobs" };
  return el(
    "tr",
    { class: isChosen && "chosen" },
    el(
      "td",
      { class: "name", style: { "--depth": queue.depth } },
      queue.depth ? faint("└ ") : "",
      el("a", link, queue.name),
      queue.state && queue.state !== "Open" && el("span", { class: "badge" }, queue.state),
    ),
    cell("wide", el("div", { class: "bar" }, bar)),
    Object.values(parts).map((value) => cell("figure", value === undefined ? faint("–") : amount(resource, value))),
    [queue.running, queue.waiting].map((count) => cell("figure", count ? number(count) : faint("0"))),
  );
}
