import { el, empty, faint, heading } from "./dom.js";
import { amount, counted, resourceName } from "./words.js";

const SMALL_CELLS_FROM = 300; // Nodes.

export function racksPanel({ racks, use, job, sight }, resource) {
  if (sight.hidden.includes("nodes")) return [heading("Nodes"), empty("You may not list nodes.")];
  if (!racks.length) return [heading("Nodes"), empty("No nodes.")];
  const [usedOn, podsOn] = [use, job?.nodes ?? {}].map((byNode) => new Map(Object.entries(byNode)));

  function measure(nodes) {
    const used = nodes.reduce((sum, node) => sum + (usedOn.get(node.name)?.[resource] ?? 0), 0);
    const capacity = nodes.reduce((sum, node) => sum + (node.capacity[resource] ?? 0), 0);
    const words = `${amount(resource, used)} / ${amount(resource, capacity)}`;
    return { capacity, share: Math.min(used / capacity, 1), words };
  }

  function nodeCell(node) {
    const { capacity, share, words } = measure([node]);
    const pods = podsOn.get(node.name);
    const guests = pods && `${counted(pods, "pod")} of ${job.name}`;
    const lines = [node.name, `${resourceName(resource)}: ${words}`, node.barred, guests];
    const classes = ["node", !capacity && "lacking", node.barred && "barred", pods && "marked"];
    return el("i", {
      class: classes.filter(Boolean).join(" "),
      role: "img",
      title: lines.filter(Boolean).join("\n"),
      style: { "--share": `${capacity ? Math.round(100 * share) : 0}%` },
    });
  }

  function rackBox({ name, within, nodes }) {
    const title = name || (racks.length > 1 ? "In no rack" : "All nodes");
    return el(
      "div",
      { class: nodes.length > 32 ? "rack large" : "rack" },
      el("div", { class: "label" }, el("span", {}, el("b", {}, title), faint(` ${within}`)), faint(measure(nodes).words)),
      el("div", { class: "nodes" }, nodes.map(nodeCell)),
    );
  }

  const all = racks.flatMap((rack) => rack.nodes);
  const legend = [
    el("span", {}, "free", el("i", { class: "ramp" }), "full"),
    all.some((node) => node.barred) && el("span", {}, el("i", { class: "node barred" }), "out of service"),
    podsOn.size > 0 && el("span", {}, el("i", { class: "node marked" }), "chosen job"),
  ];
  return [
    heading("Nodes", faint(`${resourceName(resource)} ${measure(all).words}`), el("div", { class: "legend" }, legend)),
    caveats(sight).map((text) => el("p", { class: "filter" }, text)),
    el("div", { class: `scrolls racks ${all.length >= SMALL_CELLS_FROM ? "many" : ""}` }, racks.map(rackBox)),
  ];
}

export function scrollToMarked() {
  const rack = document.querySelector(".rack .marked")?.closest(".rack");
  if (rack) rack.parentElement.scrollTop = rack.offsetTop;
}

function caveats({ hidden, allPods, namespace }) {
  const partial = hidden.includes("pods")
    ? "You may not list pods, so the use of nodes is not known."
    : `Only the pods of namespace ${namespace} are counted: you may not list the others.`;
  const noRacks = "You may not list HyperNodes, so racks are not known.";
  return [!allPods && partial, hidden.includes("hypernodes") && noRacks].filter(Boolean);
}
