// Use by day, in all and for each queue and person. Choosing one of them narrows the rest.

import { chosen, linkToFilter } from "./choice.js";
import { card, cell, classes, empty, faint, notes, percent, queueFilter, sortButton, table } from "./parts.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { countsBytes, number, resourceName, roughly, utcDay } from "./words.js";

const sum = (hours) => hours.reduce((total, each) => total + each, 0);
const rounded = (hours) => number(hours < 10 ? hours : Math.round(hours));

export function usageCard({ usage, resource, choice }) {
  if (usage.gap) return card("usage", "Usage", [], empty(usage.gap));
  const unit = `${resource === "cpu" ? "core" : countsBytes(resource) ? "GiB" : resourceName(resource)}-hours`;
  const total = sum(usage.total);
  const context = JSON.stringify([resource, choice.queue, choice.person]);
  const [queues, people] = ["queue", "person"].map((by) => steady(`usage/${by}`, usage[by].lines, { context }));
  return card(
    "usage",
    "Usage",
    [
      faint(`${rounded(total)} ${unit} in the last ${usage.days.length} days`),
      queueFilter(),
      sortButton(queues, people),
    ],
    total ? chart(usage, unit) : empty(`No ${unit} are on record for these days.`),
    total > 0 &&
      h(
        "div",
        { class: "breakdowns" },
        breakdown("queue", "Queue", queues.rows, usage.queue.count, total, unit),
        breakdown("person", "Person", people.rows, usage.person.count, total, unit),
      ),
    notes([
      "Days are in UTC, and the last is not over. For other periods, and for CSV, run lahar usage.",
      ...usage.notes,
    ]),
  );
}

function chart({ days, total }, unit) {
  const most = Math.max(...total);
  const columns = days.map((day, place) =>
    h(
      "li",
      { key: day, "aria-label": `${day}: ${rounded(total[place])} ${unit}` },
      h("span", {}, total[place] > 0 && roughly(total[place])),
      h("i", { style: { "--height": String(total[place] / most) } }),
      h("small", {}, (days.length - 1 - place) % 7 === 0 && utcDay(Date.parse(day) / 1000)),
    ),
  );
  return h("div", { class: "days", tabIndex: 0 }, h("ol", { "aria-label": `${unit} by day` }, columns));
}

// All lines of a table have one scale.
function breakdown(by, title, lines, count, total, unit) {
  const most = Math.max(...lines.flatMap((line) => line.hours));
  function row({ name, hours }) {
    const isChosen = chosen()[by] === name;
    return h(
      "tr",
      { key: name, class: classes(isChosen && "chosen") },
      cell("name", h("a", { class: "title", href: linkToFilter({ [by]: isChosen ? "" : name }) }, name)),
      cell(
        "trend",
        h(
          "div",
          {},
          hours.map((each) => h("i", { style: { height: percent(each, most) } })),
        ),
      ),
      cell("figure", rounded(sum(hours))),
      cell("figure", `${Math.round((100 * sum(hours)) / total)}%`),
    );
  }
  const columns = [
    ["name", title],
    ["trend", "By day"],
    ["figure", unit],
    ["figure", "Share"],
  ];
  const more = count > lines.length && empty(`and ${number(count - lines.length)} more`);
  return h("div", { id: `by-${by}` }, table(columns, lines.map(row)), more);
}
