// The figures at the top of a view.

import { el, notice, tile } from "./dom.js";
import { count, multiple, percent } from "./format.js";
import { SEVERITIES } from "./incidents.js";
import { sum } from "./numbers.js";

export function accuracyTiles({ error_ratio: ratio, coverage }) {
  return [
    tile(
      "Error against baseline",
      multiple(ratio),
      "of repeating the last value",
      ratio > 1.05 && "warning",
    ),
    tile("Interval coverage", percent(coverage), "the aim is 90%"),
  ];
}

/** A series' inventory labels, and the worker that has it. */
export const labelsOf = ({ labels = {}, worker }) => [
  Object.entries(labels).map(([name, value]) => el("span.tag", el("span", name), value)),
  worker && el("span.tag", el("span", "worker"), worker),
];

/** A live status counts the `open` incidents, and a report's all those `begun`. */
export function headline({ open, begun, series, ready, samples, notices, ...accuracy }) {
  const counts = open ?? begun;
  const seen = SEVERITIES.filter((severity) => counts[severity]);
  const note = seen.map((severity) => `${count(counts[severity])}\u00a0${severity}`).join(" · ");
  const total = count(sum(Object.values(counts)));
  const readiness = ready < series ? `${count(series - ready)} warming` : series > 0 && "all ready";
  return [
    el(
      "div.tiles",
      tile(open ? "Open incidents" : "Incidents", total, note || "all quiet", open && seen[0]),
      tile("Series", count(series), open ? readiness : `${count(samples)} samples`),
      accuracyTiles(accuracy),
    ),
    notices.map((text) => notice(text)),
  ];
}
