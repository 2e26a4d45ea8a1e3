import { chosen, linkTo } from "./choice.js";
import { cell, el, empty, faint, heading, table } from "./dom.js";
import { phaseBadge } from "./jobs.js";
import { clock, counted, duration, estimate, number, seconds } from "./words.js";

export function jobPanel({ job, sight, now, loading }) {
  if (!chosen().job) return empty("Choose a job to see its timeline, pods and events, and its nodes above.");
  if (!job) return empty(loading.length ? "Loading…" : "The chosen job does not exist, or no longer does.");
  const facts = [
    `${job.kind} in ${job.namespace}`,
    `queue ${job.queue}`,
    `needs ${number(job.pods.minimum)} of ${counted(job.pods.total, "pod")} to start`,
    job.retries > 0 && counted(job.retries, "restart"),
  ];
  const listing = (kind, titles, rows, total) => [
    el("h3", {}, `${kind} `, rows.length < total && faint(`${number(rows.length)} of ${number(total)}`)),
    rows.length
      ? el("div", { class: `scrolls ${kind}` }, table(titles, rows))
      : empty(sight.hidden.includes(kind) ? `You may not list ${kind}.` : "None."),
  ];
  return [
    heading(job.name, phaseBadge(job), el("a", { class: "last", href: linkTo({ job: "" }) }, "Close")),
    el("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    finding(job, now),
    el("h3", {}, "timeline"),
    timeline(job, now),
    listing("pods", ["Pod", "Phase", "Node", "Restarts"], job.podRows.map(podRow), job.podCount),
    listing("events", ["Age", "Reason", "Message"], job.events.map((event) => eventRow(event, now)), job.eventCount),
  ];
}

function finding(job, now) {
  if (!job.message && !job.troubles.length) return null;
  const caveat = faint(` (${clock(seconds(job.estimatedStart))}). It rests on the run times that jobs state.`);
  return el(
    "div",
    { class: `finding ${job.waiting ? "waiting" : job.standing}` },
    el("p", {}, el("b", {}, job.cause), " ", job.message),
    job.remedy && el("p", {}, job.remedy),
    job.estimatedStart && el("p", {}, el("span", { class: "estimate" }, estimate(job.estimatedStart, now)), caveat),
    job.troubles.map(({ pod, node, reason, exitCode, message }) => {
      const words = [reason, exitCode && `exit code ${exitCode}`, message].filter(Boolean).join(", ");
      return el("p", {}, el("b", {}, pod), node && ` on ${node}`, `: ${words}`);
    }),
  );
}

function timeline(job, now) {
  const goesOn = ["waiting", "running"].includes(job.standing);
  const steps = job.timeline.map(([name, at], index) => {
    const next = job.timeline[index + 1];
    const length = (next ? seconds(next[1]) : now) - seconds(at);
    const lasted = index > 0 && (next || goesOn) && `${duration(length)}${next ? "" : " so far"}`;
    return el("li", { "data-phase": name }, el("b", {}, name), " ", faint(lasted), el("small", {}, clock(seconds(at))));
  });
  return el("ol", { class: "timeline" }, steps);
}

function podRow({ name, phase, node, restarts }) {
  const badge = el("span", { class: "badge", "data-phase": phase }, phase);
  return el("tr", {}, cell("name", name), cell("", badge), cell("name", node || faint("–")), cell("figure", restarts));
}

function eventRow({ seen, warning, reason, message, pod, count }, now) {
  return el(
    "tr",
    {},
    cell("figure", duration(now - seen)),
    cell(warning ? "name warning" : "name", reason, count > 1 && faint(` ×${number(count)}`)),
    cell("wide", message, pod && !message.includes(pod) && el("small", {}, pod)),
  );
}
