// Asks for the state every two seconds, and at once when the user picks something.

import { chosen, linkTo } from "./choice.js";
import { el, show } from "./dom.js";
import { jobPanel } from "./job.js";
import { jobsPanel, standingTabs } from "./jobs.js";
import { queuesPanel } from "./queues.js";
import { racksPanel, scrollToMarked } from "./racks.js";
import { clock, counted, resourceName } from "./words.js";

const PAUSE_MS = 2000;
const TYPING_MS = 120;
const PATIENCE_MS = 10000;

const search = document.getElementById("search");
let latest = 0;
let timer;
let answeredAt;
let shownJob;

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const { state, failure } = await ask();
  if (turn !== latest) return; // The user has picked something else meanwhile.
  if (!document.hidden) timer = setTimeout(refresh, PAUSE_MS);
  if (state) render(state);
  else report("Disconnected", [failure]);
}

async function ask() {
  try {
    const reply = await fetch(`state?${new URLSearchParams(chosen())}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return reply.ok ? { state: await reply.json() } : { failure: `The dashboard refused: ${await reply.text()}` };
  } catch {
    const age = answeredAt ? ` What you see is from ${clock(answeredAt)}.` : "";
    return { failure: `lahar dashboard does not answer. Is it still running?${age}` };
  }
}

function render(state) {
  const { sight, problem, loading, unreadable } = state;
  const resources = resourcesIn(state);
  const resource = resources.find((each) => each === chosen().resource) ?? resources[0];
  const tab = (each) =>
    el("a", { href: linkTo({ resource: each }), "aria-current": each === resource }, resourceName(each));
  answeredAt = state.now;
  show("scope", `${sight.cluster} · ${sight.namespace ? `namespace ${sight.namespace}` : "all namespaces"}`);
  show("resources", resources.map(tab));
  show("queues", queuesPanel(state, resource));
  show("standings", standingTabs(state));
  show("jobs", jobsPanel(state));
  show("racks", racksPanel(state, resource));
  show("job", jobPanel(state));
  if (state.job?.id !== shownJob) scrollToMarked();
  shownJob = state.job?.id;
  report(problem ? "Disconnected" : loading.length ? "Loading" : "Live", [
    problem && `The cluster cannot be followed, so what you see may be out of date. Trying again. (${problem})`,
    sight.hidden.includes("podgroups") && "You may not list PodGroups, so the scheduler's reasons are missing.",
    unreadable > 0 && `Malformed, and so left out or out of date: ${counted(unreadable, "object")}.`,
  ]);
}

function report(link, notices) {
  document.body.dataset.link = link;
  show("link", link);
  show("notices", notices.filter(Boolean).map((text) => el("p", {}, text)));
}

// Devices come first: they are what is scarce.
function resourcesIn({ queueResources, racks }) {
  const offered = racks.flatMap((rack) => rack.nodes).flatMap((node) => Object.entries(node.capacity));
  const devices = offered.filter(([name, amount]) => name.includes("/") && amount).map(([name]) => name);
  const rank = (name) => (name.endsWith("/gpu") ? 0 : name.includes("/") ? 1 : 2);
  return [...new Set([...queueResources, ...devices, "cpu", "memory"])].sort((a, b) => rank(a) - rank(b));
}

function followAddress() {
  search.value = chosen().search ?? "";
  refresh();
}

search.addEventListener("input", () => {
  history.replaceState(null, "", linkTo({ search: search.value, page: 0 }));
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
});
window.addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", refresh);
followAddress();
