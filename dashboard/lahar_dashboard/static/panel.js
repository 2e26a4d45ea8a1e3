// The panel for the chosen job or node. It lies beside the list or, in a narrow window, over it.

import { chosen, linkTo } from "./choice.js";
import { jobPanel } from "./job.js";
import { nodePanel } from "./node.js";
import { empty } from "./parts.js";
import { h } from "./preact.js";
import { scrollToMarked } from "./racks.js";

const NARROW = matchMedia("(max-width: 1239px)"); // As in panel.css.

const subjectOf = ({ job, node }) => job || (node && `Node/${node}`);
const closing = () => linkTo({ job: "", node: "" });

export function panel(state) {
  const subject = subjectOf(chosen());
  if (!subject) return null;
  const isAnswered = subjectOf(state.choice) === subject;
  const found = isAnswered && (chosen().job ? state.job && jobPanel(state) : state.node && nodePanel(state));
  const isAwaited = !isAnswered || state.link === "Loading";
  const { title, mark, body } = found || {
    title: subject.split("/").at(-1),
    body: empty(isAwaited ? "Loading…" : "It does not exist, or no longer does, or you may not list it."),
  };
  return h(
    "aside",
    { id: "panel", key: subject, tabIndex: -1, "aria-label": title, "data-ready": Boolean(found) },
    h("div", { class: "heading" }, h("h2", {}, title), mark, h("a", { class: "close", href: closing() }, "Close")),
    h("div", { class: "body" }, body),
  );
}

let shown = null;
let marked = null;
let opener = null;

// Call it after each drawing. Focus enters a panel that has just opened, and returns when it closes.
export function followPanel() {
  const panel = document.getElementById("panel");
  if (panel && !shown) opener = document.activeElement;
  else if (panel !== shown && document.activeElement !== document.body) opener = document.activeElement;
  for (const part of document.querySelectorAll("header, main > section")) part.inert = Boolean(panel) && NARROW.matches;
  if (panel && panel !== shown) {
    panel.focus({ preventScroll: true });
    const { top } = panel.getBoundingClientRect();
    if (top > innerHeight * 0.6 || top < 0) scrollBy(0, top - innerHeight / 4);
  } else if (shown && !panel) {
    opener?.focus({ preventScroll: true });
  }
  if (panel?.dataset.ready === "true" && panel !== marked) {
    marked = panel;
    scrollToMarked();
  }
  shown = panel;
}

NARROW.addEventListener("change", followPanel);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && shown) location.hash = closing();
});
