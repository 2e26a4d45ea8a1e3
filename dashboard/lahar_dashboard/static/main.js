// Draws the page from the latest state. Preact changes only what differs, and makes text of every string.

import { chosen } from "./choice.js";
import { header, notices } from "./header.js";
import { jobsCard } from "./jobs.js";
import { followPanel, panel } from "./panel.js";
import { empty } from "./parts.js";
import { poll } from "./polling.js";
import { h, render } from "./preact.js";
import { queuesCard } from "./queues.js";
import { racksCard } from "./racks.js";
import { sortAgain, sortIfUnwatched } from "./steady.js";
import { timelineCard } from "./timeline.js";
import { usageCard } from "./usage.js";

let state;
let failure = "";

function content() {
  const { view } = chosen();
  if (view === "timeline") return state?.timeline && timelineCard(state);
  if (view === "usage") return state?.usage && usageCard(state);
  return state?.jobs && [queuesCard(state), racksCard(state), jobsCard(state)];
}

function draw() {
  const link = failure ? "Disconnected" : (state?.link ?? "Connecting");
  const main = h("main", { "data-link": link }, content() || empty("Loading…"), state && panel(state));
  render([header(state, link), main, notices(state, failure)], document.body);
  followPanel();
}

const refresh = poll((answer) => {
  const isNewView = answer.state && answer.state.choice.view !== state?.choice.view;
  state = answer.state ?? state;
  failure = answer.failure ?? "";
  sortIfUnwatched();
  if (isNewView) sortAgain();
  else draw();
});

addEventListener("redraw", draw);
addEventListener("hashchange", () => {
  draw();
  refresh();
});
draw();
