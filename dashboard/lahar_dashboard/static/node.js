// One node: its numbers, taints, cards, devices and jobs.

import { jobList } from "./job.js";
import { badge, cell, dotted, empty, notes, percent, table } from "./parts.js";
import { h } from "./preact.js";
import { counted, number, outOf, resourceName } from "./words.js";

export function nodePanel({ node }) {
  const describe = (job) =>
    dotted(job.namespace, job.user !== job.namespace && job.user, counted(node.podsOfJobs[job.id], "pod"));
  const body = [
    h("p", { class: "facts" }, dotted(node.rack ? `Node in ${node.rack}` : "Node", ...node.models)),
    h("h3", {}, "Requested"),
    h("div", { class: "amounts" }, node.amounts.map(amountRow)),
    notes([node.gap]),
    node.cards.length > 0 && [h("h3", {}, "Shared cards"), cards(node.cards)],
    node.devices.length > 0 && [h("h3", {}, "Devices"), devices(node)],
    h("h3", {}, "Taints"),
    node.taints.length
      ? h(
          "ul",
          { class: "taints" },
          node.taints.map((each) => h("li", {}, each)),
        )
      : empty("None."),
    h("h3", {}, "Jobs"),
    jobList(node.name, node.jobs, describe),
    notes([node.otherPods > 0 && `It also has ${counted(node.otherPods, "pod")} of no job that is listed here.`]),
  ];
  const mark = badge(
    node.barred ? { phase: node.barred, standing: "waiting" } : { phase: "Ready", standing: "running" },
  );
  return { title: node.name, mark, body };
}

function amountRow({ resource, used, capacity }) {
  return [
    h("span", {}, resourceName(resource)),
    h("div", { class: "bar" }, h("i", { class: "used", style: { "--at": percent(used, capacity) } })),
    h("span", { class: "figure" }, outOf(resource, used, capacity)),
  ];
}

function cards(list) {
  const row = (card) =>
    h(
      "tr",
      { key: card.uuid },
      cell("", card.uuid, !card.healthy && h("b", { class: "warning" }, " unhealthy")),
      cell("figure", `${number(card.containers)} / ${number(card.slots)}`),
      cell("figure", `${number(card.usedMemory)} / ${number(card.memory)}`),
      cell("figure", `${number(card.usedCores)}%`),
    );
  const columns = [
    ["", "Card"],
    ["figure", "Containers"],
    ["figure", "Memory"],
    ["figure", "Cores"],
  ];
  return h("div", { class: "cards" }, table(columns, list.map(row)));
}

function devices(node) {
  const row = ({ driver, pool, name, model, tainted, claims }) =>
    h(
      "tr",
      { key: `${driver}/${pool}/${name}` },
      cell("", name),
      cell("", model || driver),
      cell("", claims ? counted(claims, "claim") : tainted ? "tainted" : node.seesAllClaims ? "free" : "unknown"),
    );
  return h(
    "div",
    { class: "devices" },
    table(
      [
        ["", "Device"],
        ["", "Model"],
        ["", "Use"],
      ],
      node.devices.map(row),
    ),
  );
}
