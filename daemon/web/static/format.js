// Figures and times as the events' summaries give them. All times are UTC, in milliseconds.

import { extremes, known } from "./numbers.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const NONE = "–";

const PREFIXES = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
];
const UNITS = [
  [DAY, "d"],
  [HOUR, "h"],
  [MINUTE, "min"],
  [1000, "s"],
];

const or =
  (spell) =>
  (value, ...rest) =>
    known(value) ? spell(value, ...rest).replace(/^-/, "−") : NONE;

const [FEWEST_DIGITS, MOST_DIGITS] = [3, 7];

const rounded = or((value, digits) => {
  const near = Number(value.toPrecision(digits));
  const size = Math.abs(near);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return near.toExponential();
  const [unit, prefix] = PREFIXES.find(([unit]) => size >= unit) ?? [1, ""];
  return Number((near / unit).toPrecision(digits)) + prefix;
});
export const figure = (value) => rounded(value, FEWEST_DIGITS);

/** As `figure`, with as many digits as tell these values apart: 99.912 and 99.948. */
export function spellerFor(...values) {
  const [low, high] = extremes(values);
  const needed = Math.ceil(Math.log10(Math.max(-low, high) / (high - low))) + 1;
  const digits = known(needed)
    ? Math.min(Math.max(needed, FEWEST_DIGITS), MOST_DIGITS)
    : FEWEST_DIGITS;
  return (value) => rounded(value, digits);
}

export const signed = (value) => (value > 0 ? "+" : "") + figure(value);
export const fixed = or((value, digits = 2) => value.toFixed(digits));
export const multiple = or((ratio) => `${fixed(ratio)}×`);
export const count = or((value) => value.toLocaleString("en"));
export const percent = or((share) => `${count(Math.round(100 * share) + 0)}%`);
export const change = (share) => (share > 0 ? "+" : "") + percent(share);
export const plural = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1).replaceAll("_", " ");

/** With no zone: plotly would shift a number or a Date into the browser's own. */
export const stamp = (time) => new Date(time).toISOString().slice(0, -1);
/** From plotly or an address. With no zone it is UTC, where `Date` would take the browser's own. */
export function unstamp(text) {
  if (!/^\d{4}-\d\d/.test(text)) return NaN; // which `Date` might still make something of
  const [day, time = "00"] = text.split(/[T ]/);
  const full = time.length === 2 ? `${time}:00` : time; // plotly leaves out the parts that are zero
  return Date.parse(`${day}T${full}${/[Z+-]/.test(time) ? "" : "Z"}`);
}

export const clock = (time) => stamp(time).slice(11, time % MINUTE ? 19 : 16);
export const date = (time) => stamp(time).slice(0, 10);
export const when = (time) => (known(time) ? `${date(time)} ${clock(time)}` : NONE);

export function duration(milliseconds) {
  const at = UNITS.findIndex(([size]) => milliseconds >= size);
  if (at < 0) return "0 s";
  const [[size, unit], [nextSize, nextUnit] = []] = UNITS.slice(at);
  const rest = Math.floor((milliseconds % size) / nextSize);
  return `${Math.floor(milliseconds / size)} ${unit}${rest ? ` ${rest} ${nextUnit}` : ""}`;
}
