// The days ahead: planned starts, and for each rack its bookings, maintenance, running jobs and plans.

import { chosen, linkTo, linkToJob } from "./choice.js";
import { card, classes, dotted, empty, faint, legend, notes, percent, queueFilter, sortButton, tabs } from "./parts.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { counted, duration, moment, number, timeOfDay, weekday } from "./words.js";

const HOUR = 3600;
// Each with its title, its length, and the hours between two ticks.
const REACHES = new Map([
  ["1", ["24 hours", 24, 6]],
  ["3", ["3 days", 72, 24]],
  ["7", ["7 days", 168, 24]],
]);
const USUAL = "3";
const SORTS = ["running", "planned", "booking", "maintenance"];

export function timelineCard({ timeline, choice, link, now }) {
  const days = REACHES.has(chosen().days) ? chosen().days : USUAL;
  const [, hours, step] = REACHES.get(days);
  const axis = { now, length: hours * HOUR, ticks: ticksFrom(now, hours, step) };
  const context = JSON.stringify([choice.queue, choice.person, link === "Loading"]);
  const racks = steady("timeline", timeline.racks, { context });
  const groups = [
    { name: "/planned", title: "Planned starts", ...timeline.planned },
    ...racks.rows.map((rack) => ({
      ...rack,
      title: rack.name || (racks.rows.length > 1 ? "In no rack" : "All nodes"),
    })),
  ].filter((group) => group.name || group.spans.length);
  const lists = groups.map(({ name, spans, gone }) =>
    steady(`timeline/${name}`, gone ? [] : spans, { key: "id", context, room: 0 }),
  );
  const reaches = [...REACHES].map(([name, [content]]) => ({
    href: linkTo({ days: name }),
    current: name === days,
    content,
  }));
  return card(
    "timeline",
    "The days ahead",
    [
      tabs("reach", "How far ahead", reaches),
      queueFilter(),
      sortButton(racks, ...lists),
      legend(SORTS.map((sort) => [`span ${sort}`, sort])),
    ],
    h(
      "div",
      { class: "lane axis" },
      h("small", {}, "now"),
      track(
        axis,
        axis.ticks.map((tick) => tickLabel(tick, axis)),
      ),
    ),
    groups.map((each, place) => group(each, lists[place].rows, axis)),
    notes([
      timeline.unplanned > 0 && `No start can be estimated for ${counted(timeline.unplanned, "waiting job")}.`,
      "Starts and ends rest on the run times that jobs state. A waiting job shows in a rack once nodes are planned for it.",
      ...timeline.notes,
    ]),
  );
}

// They fall on round hours of the reader's own time zone.
function ticksFrom(now, hours, step) {
  const ticks = [];
  const date = new Date(now * 1000);
  date.setHours(0, 0, 0, 0);
  for (; date / 1000 < now + hours * HOUR; date.setHours(date.getHours() + step)) {
    if (date / 1000 > now) ticks.push({ time: date / 1000, isMidnight: date.getHours() === 0 });
  }
  return ticks;
}

const offset = (time, { now, length }) => percent(time - now, length);

function tickLabel({ time, isMidnight }, axis) {
  return h(
    "span",
    { key: time, class: "tick", style: { left: offset(time, axis) } },
    (isMidnight ? weekday : timeOfDay)(time),
  );
}

function track(axis, ...children) {
  const lines = axis.ticks.map(({ time }) => h("i", { class: "gridline", style: { left: offset(time, axis) } }));
  return h("div", { class: "track" }, lines, ...children);
}

// A new row would push the racks below aside, so it is only counted until the lists are sorted again.
function group({ name, title, spans, more }, shown, axis) {
  const hidden = more + spans.length - shown.filter((span) => !span.gone).length;
  return h(
    "div",
    { key: name, class: "group", role: "group", "aria-label": title },
    h("h3", {}, title, hidden > 0 && faint(` ${number(hidden)} more not shown`)),
    shown.length ? shown.map((span) => lane(span, axis)) : empty(hidden > 0 ? "Sort again to see them." : "Nothing."),
  );
}

function lane(span, axis) {
  const { id, name, sort, start, end, nodes, gpus, queues, gone } = span;
  const isJob = sort === "running" || sort === "planned";
  const isOpen = end === null || end < axis.now;
  const size = nodes ? counted(nodes, "node") : isJob ? gpus > 0 && counted(gpus, "GPU") : "no nodes";
  const style = { left: offset(start, axis), right: `calc(100% - ${isOpen ? "100%" : offset(end, axis)})` };
  const isInReach = !gone && start < axis.now + axis.length;
  return h(
    "div",
    { key: id, class: classes("lane", gone && "gone", chosen().job === id && "chosen") },
    h(
      "div",
      { class: "about" },
      isJob ? h("a", { class: "title", href: linkToJob(id) }, name) : h("b", {}, name),
      h(
        "small",
        {},
        dotted(sort === "maintenance" ? sort : `${sort === "booking" ? "booked for " : ""}${queues.join(", ")}`, size),
      ),
    ),
    track(
      axis,
      isInReach && h("i", { class: classes("span", sort, isOpen && "open"), style }),
      h("small", { class: "when", style: { "--at": style.left } }, gone ? "no longer here" : when(span, axis.now)),
    ),
  );
}

function when({ sort, start, end }, now) {
  if (sort === "planned") return `starts about ${moment(start)}${end ? `, for ${duration(end - start)}` : ""}`;
  if (sort !== "running") return `${moment(start)}, for ${duration(end - start)}`;
  if (end === null) return "states no run time";
  return end < now ? `${duration(now - end)} past its estimate` : `until about ${moment(end)}`;
}
