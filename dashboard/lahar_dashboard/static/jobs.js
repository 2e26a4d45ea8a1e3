import { chosen, linkTo } from "./choice.js";
import { cell, el, empty, faint, table } from "./dom.js";
import { duration, estimate, number, seconds } from "./words.js";

const STANDINGS = ["waiting", "running", "completed", "failed", "stopped"];

export const phaseBadge = (job) => el("span", { class: `badge ${job.standing}` }, job.phase);

export function standingTabs({ jobs: { counts } }) {
  const { standing = "" } = chosen();
  const tab = (value, count) =>
    el(
      "a",
      { href: linkTo({ standing: value, page: 0 }), "aria-current": value === standing },
      `${value || "all"} `,
      faint(number(count)),
    );
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const offered = STANDINGS.filter((each) => counts[each] || each === standing);
  return [tab("", total), offered.map((each) => tab(each, counts[each] ?? 0))];
}

export function jobsPanel({ jobs, sight, now, loading }) {
  const { queue, search, standing } = chosen();
  const undo = el("a", { href: linkTo({ queue: "", page: 0 }) }, "Show all queues");
  const filter = queue && el("p", { class: "filter" }, "In queue ", el("b", {}, queue), " and below. ", undo);
  if (jobs.rows.length) {
    const rows = jobs.rows.map((job) => row(job, sight, now));
    return [filter, table(["Job", "State", "Running", "Age", "Reason"], rows), pager(jobs)];
  }
  if (loading.includes("jobs")) return empty("Loading…");
  if (queue || search || standing) return [filter, empty("No job matches.")];
  return empty(sight.namespace ? `No jobs in namespace ${sight.namespace}. For all: lahar dashboard -A` : "No jobs.");
}

function row(job, sight, now) {
  const isChosen = chosen().job === job.id;
  const place = [!sight.namespace && job.namespace, `queue ${job.queue}`, job.kind !== "Job" && job.kind];
  return el(
    "tr",
    { class: isChosen && "chosen" },
    cell(
      "name",
      el("a", { href: linkTo({ job: isChosen ? "" : job.id }) }, job.name),
      el("small", {}, place.filter(Boolean).join(" · ")),
    ),
    cell("", phaseBadge(job)),
    cell("figure", number(job.pods.running), faint(` / ${number(job.pods.total)}`)),
    cell("figure", duration(now - seconds(job.created))),
    cell("wide", (job.waiting || !["running", "completed"].includes(job.standing)) && reason(job, now)),
  );
}

function reason(job, now) {
  return [
    el("div", { class: "reason" }, el("b", {}, job.cause), " ", job.message),
    job.estimatedStart && el("small", { class: "estimate" }, estimate(job.estimatedStart, now)),
  ];
}

function pager({ page, first, rows, matching }) {
  const last = first + rows.length;
  return el(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    faint(`${number(first + 1)}–${number(last)} of ${number(matching)}`),
    page > 0 && el("a", { href: linkTo({ page: page - 1 }) }, "Previous"),
    last < matching && el("a", { href: linkTo({ page: page + 1 }) }, "Next"),
  );
}
