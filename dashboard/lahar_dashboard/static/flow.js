// A flow's steps as a graph: each lies below those that it waits for.

import { linkToJob } from "./choice.js";
import { empty } from "./parts.js";
import { h } from "./preact.js";

const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [132, 58, 14, 34];

export function flowGraph(steps) {
  if (!steps.length) return empty("None.");
  const layers = [...Map.groupBy(steps, (step) => step.depth).values()];
  const widthOf = (layer) => layer.length * (WIDTH + GAP_X) - GAP_X;
  const width = Math.max(...layers.map(widthOf));
  const height = layers.length * (HEIGHT + GAP_Y) - GAP_Y;
  const places = new Map();
  layers.forEach((layer, depth) => {
    const left = (width - widthOf(layer)) / 2;
    layer.forEach((step, n) => places.set(step.name, { x: left + n * (WIDTH + GAP_X), y: depth * (HEIGHT + GAP_Y) }));
  });
  const edges = steps.flatMap(({ name, after }) =>
    after.filter((each) => places.has(each)).map((each) => h("path", { d: curve(places.get(each), places.get(name)) })),
  );
  return h(
    "div",
    { class: "flow", tabIndex: 0 },
    h(
      "div",
      { style: { width: `${width}px`, height: `${height}px` } },
      h("svg", { width, height, "aria-hidden": "true" }, edges),
      steps.map((step) => box(step, places.get(step.name))),
    ),
  );
}

// An edge that skips a layer swings out, so that it does not seem to end at a step in between.
function curve(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH / 2, from.y + HEIGHT, to.x + WIDTH / 2, to.y];
  const swing = y2 - y1 > GAP_Y && Math.abs(x2 - x1) < WIDTH ? WIDTH : 0;
  return `M${x1},${y1} C${x1 + swing},${y1 + GAP_Y / 2} ${x2 + swing},${y2 - GAP_Y / 2} ${x2},${y2}`;
}

function box({ name, after, phase, standing, job }, { x, y }) {
  const attributes = {
    key: name,
    class: `step ${standing}`,
    href: job ? linkToJob(job) : null,
    style: { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` },
    title: name,
  };
  const needs = after.length > 0 && h("span", { class: "spoken" }, `, after ${after.join(" and ")}`);
  return h("a", attributes, h("b", {}, name), h("small", {}, phase), needs);
}
