// The pods of one job. Each unfolds to its containers.

import { linkToNode } from "./choice.js";
import { badge, cell, dotted, empty, faint, sortButton, table } from "./parts.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { number } from "./words.js";

const COLUMNS = [
  ["", "Container"],
  ["", "State"],
  ["", "Last state"],
  ["figure", "Restarts"],
];

export function podsPart({ id, podRows, podCount, podsGap }) {
  const list = steady("pods", podRows, { context: id });
  const count = podRows.length < podCount && faint(` ${number(podRows.length)} of ${number(podCount)}`);
  return [
    h("div", { class: "subheading" }, h("h3", {}, "Pods", count), sortButton(list)),
    list.rows.length ? h("div", { class: "pods" }, list.rows.map(pod)) : empty(podsGap || "None."),
  ];
}

function pod(row) {
  const { name, node, attempt, summary, containers } = row;
  const rows = containers.map((each) =>
    h(
      "tr",
      { key: each.name },
      cell("", each.name),
      cell("", each.state),
      cell("", each.lastState || faint("–")),
      cell("figure", each.restarts),
    ),
  );
  const facts = dotted(attempt > 1 && `attempt ${attempt}`, summary || (node ? `on ${node}` : "not placed"));
  return h(
    "details",
    { key: name, class: "pod" },
    h("summary", {}, h("span", { class: "title" }, name), badge(row, "Not listed"), h("small", {}, facts)),
    h(
      "p",
      {},
      node ? ["On node ", h("a", { href: linkToNode(node) }, node)] : "It has no node.",
      summary && `: ${summary}`,
    ),
    rows.length > 0 && table(COLUMNS, rows),
  );
}
