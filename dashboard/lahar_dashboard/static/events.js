// The events of one job, with the latest at the end, where they push nothing aside.

import { classes, empty, faint } from "./parts.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { duration, number } from "./words.js";

export function eventsPart({ id, events, eventCount, eventsGap }, now) {
  const { rows } = steady("events", events, { key: "id", context: id });
  const count = rows.length < eventCount && faint(` the latest ${number(rows.length)} of ${number(eventCount)}`);
  return [
    h("h3", {}, "Events", count),
    rows.length
      ? h(
          "ol",
          { class: "events" },
          rows.map((each) => event(each, now)),
        )
      : empty(eventsGap || "None."),
  ];
}

function event({ id, seen, warning, reason, message, pod, count }, now) {
  return h(
    "li",
    { key: id },
    h("span", { class: "faint figure" }, duration(now - seen)),
    h(
      "p",
      {},
      h("b", { class: classes(warning && "warning") }, reason),
      " ",
      message,
      pod && !message.includes(pod) && faint(` (${pod})`),
      count > 1 && faint(` ×${number(count)}`),
    ),
  );
}
