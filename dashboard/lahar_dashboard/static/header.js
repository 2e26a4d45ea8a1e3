// What is on every view: the choice of view, person and resource, and how well the cluster is being followed.

import { chosen, linkTo, linkToFilter } from "./choice.js";
import { tabs } from "./parts.js";
import { h } from "./preact.js";
import { clock, counted, resourceName } from "./words.js";

const VIEWS = new Map([
  ["", "Overview"],
  ["timeline", "Timeline"],
  ["usage", "Usage"],
]);

export function header(state, link) {
  const { view, person } = chosen();
  const { cluster, namespace, people = [], resources = [], resource } = state ?? {};
  const views = [...VIEWS].map(([name, content]) => ({
    href: linkTo({ view: name }),
    current: name === (VIEWS.has(view) ? view : ""),
    content,
  }));
  const everyone = [...new Set(["", ...people, person])];
  return h(
    "header",
    {},
    h("h1", {}, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "Lahar"),
    tabs("views", "View", views),
    h("span", { id: "scope" }, state && `${cluster} · ${namespace ? `namespace ${namespace}` : "all namespaces"}`),
    picker("person", "Person", everyone, person, (name) => name || "Everyone"),
    picker("resource", "Resource", resources, resource, resourceName),
    h("span", { id: "link", role: "status", "data-link": link }, link),
  );
}

function picker(name, label, values, value, nameOf) {
  const link = name === "person" ? linkToFilter : linkTo;
  const onChange = (event) => (location.hash = link({ [name]: event.target.value }));
  const options = values.map((each) => h("option", { key: each, value: each, selected: each === value }, nameOf(each)));
  return h("label", { class: "picker" }, label, h("select", { id: name, onChange }, options));
}

// These lie over the foot of the page, so that they push nothing aside.
export function notices(state, failure) {
  const { problem, unreadable, now } = state ?? {};
  const texts = [
    failure && (now ? `${failure} What you see is from ${clock(now)}.` : failure),
    !failure && problem && `What you see may be out of date: ${problem}. Trying again.`,
    unreadable > 0 && `Malformed, and so left out or out of date: ${counted(unreadable, "object")}.`,
  ];
  return h(
    "div",
    { id: "notices", role: "alert" },
    texts.filter(Boolean).map((text) => h("p", {}, text)),
  );
}
