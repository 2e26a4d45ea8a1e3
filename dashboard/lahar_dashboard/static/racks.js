// The map of nodes. Each is a link; a rack is one stop for the Tab key, and the arrow keys move among nodes.

import { chosen, linkToNode } from "./choice.js";
import { card, classes, dotted, empty, faint, legend, notes, percent, sortButton } from "./parts.js";
import { h } from "./preact.js";
import { steady } from "./steady.js";
import { counted, number, outOf, resourceName } from "./words.js";

const SMALL_CELLS_FROM = 300; // Nodes.
const LARGE_RACK_FROM = 33;
const STATES = {
  free: "free",
  partial: "partly used",
  full: "full",
  cordoned: "cordoned",
  unready: "not ready",
  reserved: "reserved",
  lacking: "has none",
  unknown: "use unknown",
};
const ALWAYS_EXPLAINED = ["free", "partial", "full", "cordoned"];
const ACCESS = { whole: "", shared: ", shared", claimed: ", by claim" };
const MOVES = new Map([
  ["ArrowLeft", -1],
  ["ArrowUp", -1],
  ["ArrowRight", 1],
  ["ArrowDown", 1],
]);

export function racksCard({ map, job, resource }) {
  if (map.gap || !map.racks.length) return card("racks", "Nodes", [], empty(map.gap || "No nodes."));
  const racks = steady("racks", map.racks);
  const members = racks.rows.map((rack) => steady(`rack/${rack.name}`, rack.gone ? [] : rack.nodes));
  const podsOn = new Map(Object.entries(job?.nodes ?? {}));
  const all = map.racks.flatMap((rack) => rack.nodes);
  const sum = (part) => map.racks.reduce((total, rack) => total + rack[part], 0);
  const states = new Set([...ALWAYS_EXPLAINED, ...all.map((node) => node.state)]);
  const keys = Object.entries(STATES).filter(([state]) => states.has(state));
  const boxes = racks.rows.map((rack, place) => rackBox(rack, members[place].rows, map, resource, podsOn));
  return card(
    "racks",
    "Nodes",
    [
      faint(`${resourceName(resource)} ${outOf(resource, sum("used"), sum("capacity"))}`),
      sortButton(racks, ...members),
    ],
    h(
      "div",
      { class: "scrolls" },
      models(map.models),
      h("div", { class: classes("racks", all.length >= SMALL_CELLS_FROM && "many"), onKeyDown: moveFocus }, boxes),
      notes(map.notes),
    ),
    legend([...keys.map(([state, words]) => [`node ${state}`, words]), ["node marked", "chosen job"]]),
  );
}

function models(list) {
  const entry = ({ model, access, total, used, free }) =>
    h(
      "li",
      { key: model + access },
      h("b", {}, model || "GPUs"),
      `${ACCESS[access]} `,
      faint(
        free === null ? `${number(used)} or more of ${number(total)} used` : `${number(free)} of ${number(total)} free`,
      ),
    );
  return h("ul", { class: "models", "aria-label": "GPUs by model" }, list.map(entry));
}

function rackBox(rack, nodes, map, resource, podsOn) {
  const title = rack.name || (map.racks.length > 1 ? "In no rack" : "All nodes");
  const counts = dotted(
    rack.free !== null && `${number(rack.free)} free`,
    (rack.cordoned > 0 || !rack.reserved) && `${number(rack.cordoned)} cordoned`, // The line has room for two counts.
    rack.unready > 0 && `${number(rack.unready)} not ready`,
    rack.reserved > 0 && `${number(rack.reserved)} reserved`,
  );
  return h(
    "div",
    {
      key: rack.name,
      class: classes("rack", nodes.length >= LARGE_RACK_FROM && "large"),
      role: "group",
      "aria-label": title,
    },
    h("div", { class: "label" }, h("b", {}, title), " ", faint(rack.within)),
    h(
      "div",
      { class: "nodes" },
      nodes.map((node, place) => nodeCell(node, place, resource, podsOn.get(node.name))),
    ),
    h(
      "div",
      { class: "counts" },
      h("span", {}, rack.gone ? "Gone" : counts),
      faint(outOf(resource, rack.used, rack.capacity)),
    ),
  );
}

function nodeCell({ name, state, used, capacity, gone }, place, resource, pods) {
  const numbers = `${resourceName(resource)} ${outOf(resource, used, capacity)}`;
  const label = gone
    ? `${name}: gone`
    : [`${name}: ${STATES[state]}`, numbers, pods && `${counted(pods, "pod")} of the chosen job`]
        .filter(Boolean)
        .join(", ");
  return h("a", {
    key: name,
    href: linkToNode(name),
    class: classes("node", gone ? "lacking" : state, pods && "marked", chosen().node === name && "chosen"),
    style: { "--share": percent(used, capacity) },
    tabIndex: place ? -1 : 0,
    title: label,
    "aria-label": label,
  });
}

function moveFocus(event) {
  if (!MOVES.has(event.key) || event.altKey || event.metaKey) return;
  const nodes = [...event.currentTarget.querySelectorAll(".node")];
  nodes[nodes.indexOf(event.target) + MOVES.get(event.key)]?.focus();
  event.preventDefault();
}

export function scrollToMarked() {
  const rack = document.querySelector(".rack .marked")?.closest(".rack");
  const box = rack?.closest(".scrolls");
  if (rack && rack.offsetTop + rack.offsetHeight > box.scrollTop + box.clientHeight) box.scrollTop = rack.offsetTop;
  else if (rack) box.scrollTop = Math.min(box.scrollTop, rack.offsetTop);
}
