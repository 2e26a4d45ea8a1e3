// One job, flow or CronJob. Each part keeps its height as the job goes on, so that what is below it stays put.

import { linkToJob } from "./choice.js";
import { eventsPart } from "./events.js";
import { flowGraph } from "./flow.js";
import { ownerOf } from "./jobs.js";
import { badge, dotted, empty, faint } from "./parts.js";
import { podsPart } from "./pods.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { clock, counted, duration, moment, number, outlook } from "./words.js";

export function jobPanel({ job, now }) {
  const facts = dotted(
    `${job.kind} in ${job.namespace}`,
    job.user !== job.namespace && job.user,
    job.queue && `queue ${job.queue}`,
    ownerOf(job),
    job.group && job.group !== job.name && `PodGroup ${job.group}`,
  );
  const body = [
    h("p", { class: "facts" }, facts),
    finding(job, now),
    job.phases && phases(job, now),
    job.podRows && podsPart(job),
    job.steps && [h("h3", {}, "Steps"), flowGraph(job.steps)],
    job.runs && [
      h("h3", {}, "Jobs"),
      jobList(`${job.id}/runs`, job.runs, (run) => `${duration(now - run.created)} ago`),
    ],
    eventsPart(job, now),
  ];
  return { title: job.name, mark: badge(job), body };
}

function finding(job, now) {
  const [done, total] = job.progress ?? [];
  const numbers = job.podRows
    ? dotted(
        `${number(done)} of ${counted(total, "pod")} running`,
        job.standing === "waiting" && `${number(job.minimum)} must start together`,
        job.gpus > 0 && counted(job.gpus, "GPU"),
        job.restarts > 0 && counted(job.restarts, "restart"),
      )
    : job.steps && `${number(done)} of ${counted(total, "step")} completed`;
  const next = outlook(job, now);
  const time = job.phase === "Running" ? job.expectedEnd : job.expectedStart;
  return h(
    "div",
    { class: `finding ${job.standing}`, tabIndex: 0 },
    job.message && h("p", {}, h("b", {}, job.cause), " ", job.message),
    job.remedy && h("p", {}, job.remedy),
    next && h("p", {}, next, faint(` (${moment(time)})`)),
    numbers && h("p", {}, numbers),
  );
}

function phases(job, now) {
  const goesOn = ["waiting", "running", "troubled"].includes(job.standing);
  const steps = job.phases.map(([name, at], place) => {
    const next = job.phases[place + 1];
    const lasted = place > 0 && (next || goesOn) && duration((next ? next[1] : now) - at);
    return h("li", { key: name, "data-phase": name }, h("b", {}, name), " ", faint(lasted), h("small", {}, clock(at)));
  });
  return h("ol", { class: "phases", tabIndex: 0, "aria-label": "Phases" }, steps);
}

export function jobList(context, jobs, describe) {
  const { rows } = steady("panel jobs", jobs, { key: "id", context });
  const entry = (job) =>
    h(
      "li",
      { key: job.id },
      h("span", {}, h("a", { href: linkToJob(job.id) }, job.name), h("small", {}, job.gone ? "\u00a0" : describe(job))),
      badge(job, "Gone"),
    );
  return rows.length ? h("ul", { class: "entries" }, rows.map(entry)) : empty("None.");
}
