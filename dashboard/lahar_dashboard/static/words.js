// Amounts and times as people read them. Times are in seconds.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const BYTES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const NAMES = new Map([["cpu", "CPU"], ["memory", "Memory"], ["pods", "Pods"], ["nvidia.com/gpu", "GPU"]]);

export const number = (value) => NUMBER.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const resourceName = (resource) => NAMES.get(resource) ?? resource;
export const seconds = (timestamp) => Date.parse(timestamp) / 1000;

export function amount(resource, value) {
  if (resource === "cpu") return number(value / 1000);
  if (!value || !/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource)) return number(value);
  const power = Math.floor(Math.log2(Math.abs(value)) / 10);
  return `${number(value / 1024 ** power)} ${BYTES[power]}`;
}

export function duration(length) {
  const minutes = Math.floor(length / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(length))}s`;
  if (hours < 1) return `${minutes}m`;
  return hours < 48 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d`;
}

export function clock(time) {
  const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  return new Date(time * 1000).toLocaleString(undefined, { ...parts, hourCycle: "h23" });
}

export function estimate(timestamp, now) {
  const left = seconds(timestamp) - now;
  return left > 0 ? `Estimated start: in about ${duration(left)}` : `Estimated start: passed ${duration(-left)} ago`;
}
