// What the user has picked. It lives in the address, so links, reloads and the back button work.

export const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function linkTo(changes) {
  const entries = Object.entries({ ...chosen(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}
