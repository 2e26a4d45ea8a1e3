// The list of jobs, with its filters.

import { chosen, linkTo, linkToFilter, linkToJob } from "./choice.js";
import {
  badge,
  card,
  cell,
  classes,
  dotted,
  empty,
  faint,
  notes,
  queueFilter,
  sortButton,
  table,
  tabs,
} from "./parts.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { duration, number, outlook } from "./words.js";

const TYPING_MS = 120;
const STANDINGS = [
  ["", "All"],
  ["waiting", "Waiting"],
  ["running", "Running"],
  ["troubled", "In trouble"],
  ["failed", "Failed"],
  ["completed", "Completed"],
  ["scheduled", "Scheduled"],
  ["stopped", "Stopped"],
];
const COLUMNS = [
  ["name", "Job"],
  ["state", "State"],
  ["figure progress", "Running"],
  ["figure gpus", "GPUs"],
  ["figure age", "Age"],
  ["why", "Why, and what next"],
];

export function jobsCard(state) {
  const { jobs, choice } = state;
  const context = JSON.stringify([
    choice.queue,
    choice.person,
    choice.search,
    jobs.standing,
    choice.page,
    jobs.loading,
  ]);
  const list = steady("jobs", jobs.rows, { key: "id", context, elsewhere: jobs.elsewhere, room: jobs.pageSize });
  return card(
    "jobs",
    "Jobs",
    [queueFilter(), sortButton(list), pager(jobs), searchBox()],
    standingTabs(jobs),
    list.rows.length
      ? table(
          COLUMNS,
          list.rows.map((job) => row(job, state)),
        )
      : empty(whyNone(state)),
    notes([...jobs.notes, state.polling]),
  );
}

function whyNone({ jobs, choice, namespace }) {
  if (jobs.loading) return "Loading jobs…";
  if (choice.queue || choice.person || choice.search || jobs.standing) return "No job matches.";
  return namespace ? `No jobs in namespace ${namespace}. For all: lahar dashboard -A` : "No jobs.";
}

let typing;

function searchBox() {
  function onInput(event) {
    history.replaceState(null, "", linkToFilter({ search: event.target.value })); // Not a step back for each letter.
    clearTimeout(typing);
    typing = setTimeout(() => dispatchEvent(new Event("hashchange")), TYPING_MS);
  }
  const words = { placeholder: "Job, pod or reason", "aria-label": "Search jobs" };
  return h("input", { id: "search", type: "search", maxLength: 300, value: chosen().search, onInput, ...words });
}

function standingTabs({ counts, standing }) {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const links = STANDINGS.map(([name, title]) => {
    const count = name ? (counts[name] ?? 0) : total;
    const content = [title, " ", h("span", { class: classes("count", count && name) }, number(count))];
    return { href: linkToFilter({ standing: name }), current: name === standing, content };
  });
  return tabs("standings", "Filter by state", links);
}

function pager({ page, pageSize, matching }) {
  const [first, last] = [page * pageSize, Math.min((page + 1) * pageSize, matching)];
  const turn = (to, sign, label, possible) =>
    h("a", { href: linkTo({ page: to }), class: classes(!possible && "unseen"), "aria-label": label }, sign);
  return h(
    "nav",
    { class: classes("pager", matching <= pageSize && "unseen"), "aria-label": "Pages" },
    faint(`${number(first + 1)}–${number(last)} of ${number(matching)}`),
    turn(page - 1, "‹", "Previous page", page > 0),
    turn(page + 1, "›", "Next page", last < matching),
  );
}

function row(job, { namespace, now }) {
  const isChosen = chosen().job === job.id;
  const href = linkToJob(job.id);
  function onClick(event) {
    if (!event.target.closest("a") && getSelection().isCollapsed) event.currentTarget.querySelector("a").click();
  }
  const facts = dotted(
    job.kind !== "Job" && job.kind,
    !namespace && job.namespace,
    job.user !== job.namespace && job.user,
  );
  const [done, total] = job.progress ?? [];
  return h(
    "tr",
    { key: job.id, class: classes(isChosen && "chosen", job.gone && "gone"), onClick },
    cell(
      "name",
      h("a", { href, class: "title" }, job.name),
      h("small", {}, dotted(facts.length && facts, job.kind !== "JobFlow" && `queue ${job.queue}`, ownerOf(job))),
    ),
    cell("state", badge(job)),
    cell("figure progress", job.progress && [number(done), faint(` / ${number(total)}`), stepsDone(job)]),
    cell("figure gpus", job.gpus ? number(job.gpus) : faint("–")),
    cell("figure age", duration(now - job.created)),
    cell("why", h("div", {}, !job.gone && why(job, now))),
  );
}

const stepsDone = (job) => job.id.startsWith("JobFlow/") && h("small", {}, "steps done");

export function ownerOf({ owner }) {
  if (!owner) return null;
  return [`of ${owner.kind} `, owner.id ? h("a", { href: linkToJob(owner.id) }, owner.name) : owner.name];
}

function why(job, now) {
  const next = outlook(job, now);
  return [
    job.standing !== "completed" && h("p", { class: "reason" }, h("b", {}, job.cause), " ", job.message),
    next && h("small", { class: "estimate" }, next),
  ];
}
