// What the user has picked. It lives in the address, so links, reloads and the back button work.

const NAMES = ["view", "resource", "queue", "person", "standing", "search", "page", "days", "job", "node"];
const LONGEST = 400;

export function chosen() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(NAMES.map((name) => [name, given.get(name)?.slice(0, LONGEST) ?? ""]));
}

export function linkTo(changes) {
  const entries = Object.entries({ ...chosen(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

// The panel shows one thing at a time.
export const linkToJob = (id) => linkTo({ job: id, node: "" });
export const linkToNode = (name) => linkTo({ node: name, job: "" });

export const linkToFilter = (changes) => linkTo({ ...changes, page: 0 });
