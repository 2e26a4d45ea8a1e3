// Amounts and times as people read them. Times are in seconds.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const ROUGH = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
const BYTES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const NAMES = new Map([
  ["cpu", "CPU"],
  ["memory", "Memory"],
  ["pods", "Pods"],
  ["nvidia.com/gpu", "GPU"],
]);

export const number = (value) => NUMBER.format(value);
export const roughly = (value) => ROUGH.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const resourceName = (resource) => NAMES.get(resource) ?? resource;
export const countsBytes = (resource) => /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource);
export const outOf = (resource, used, capacity) => `${amount(resource, used)} / ${amount(resource, capacity)}`;

export function amount(resource, value) {
  if (resource === "cpu") return number(value / 1000);
  if (!value || !countsBytes(resource)) return number(value);
  const power = Math.floor(Math.log2(Math.abs(value)) / 10);
  return `${number(value / 1024 ** power)} ${BYTES[power]}`;
}

export function duration(length) {
  const minutes = Math.floor(length / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(length))}s`;
  if (hours < 1) return `${minutes}m`;
  if (hours < 48) return minutes % 60 ? `${hours}h ${minutes % 60}m` : `${hours}h`;
  return `${Math.floor(hours / 24)}d`;
}

const dated = (parts) => (time) => new Date(time * 1000).toLocaleString(undefined, { ...parts, hourCycle: "h23" });
const DAY = { month: "short", day: "numeric" };
const MINUTE = { hour: "2-digit", minute: "2-digit" };

export const clock = dated({ ...DAY, ...MINUTE, second: "2-digit" });
export const moment = dated({ weekday: "short", ...DAY, ...MINUTE });
export const weekday = dated({ weekday: "short" });
export const timeOfDay = dated(MINUTE);
export const utcDay = dated({ ...DAY, timeZone: "UTC" });

// What is expected of a job next, or nothing.
export function outlook({ kind, phase, expectedStart, expectedEnd }, now) {
  if (kind === "CronJob") return expectedStart ? `Next run in ${duration(expectedStart - now)}` : "";
  const [what, time] = phase === "Running" ? ["Expected end", expectedEnd] : ["Estimated start", expectedStart];
  if (!time) return "";
  return time > now ? `${what}: in about ${duration(time - now)}` : `${what}: passed ${duration(now - time)} ago`;
}
