// The figures at the top of a view.

import { el, notice, tile } from "./dom.js";
import { NONE, count, multiple, percent } from "./format.js";
import { SEVERITIES } from "./incidents.js";
import { labelFilter, link } from "./links.js";
import { sum } from "./numbers.js";
import { STATES } from "./states.js";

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

/** Inventory labels, each a link to the series that have it, and the worker that answered. */
export const labelsOf = ({ labels = {}, worker }) => [
  Object.entries(labels).map(([name, value]) =>
    link({ view: "fleet", q: labelFilter(name, value) }, [el("span", name), value], ".tag"),
  ),
  worker && el("span.tag", el("span", "worker"), worker),
];

const spaced = (parts) => parts.flatMap((part, at) => (at ? [" · ", part] : [part]));

/** `counts` are by severity: of those open on a live page, and of all in a report. */
function countTile(view, counts, { open, inDoubt }) {
  const seen = SEVERITIES.filter((severity) => counts[severity]);
  const state = open && "open";
  const parts = seen.map((severity) =>
    link({ view, state, severity }, `${count(counts[severity])}\u00a0${severity}`),
  );
  const label = open ? `Open ${view}` : { problems: "Problems", incidents: "Incidents" }[view];
  if (seen.length)
    return tile(label, count(sum(Object.values(counts))), spaced(parts), open && seen[0]);
  return inDoubt ? tile(label, NONE, "none known") : tile(label, "0", open && "all quiet");
}

function seriesNote({ states, samples, open, inDoubt, series }) {
  if (!open) return `${count(samples)} samples`;
  const parts = Object.keys(STATES)
    .filter((state) => states[state] && !["normal", "incident"].includes(state))
    .map((state) =>
      link({ view: "fleet", state }, `${count(states[state])} ${STATES[state].toLowerCase()}`),
    );
  if (parts.length) return spaced(parts);
  return series > 0 && (inDoubt ? "as last known" : `${count(states.normal ?? 0)} normal`);
}

export function headline(status) {
  const { problems, open, begun, grouping, series, inDoubt, notices } = status;
  return [
    el(
      "div.tiles.headline",
      countTile("problems", problems, { open, inDoubt: inDoubt || grouping === false }),
      countTile("incidents", open ?? begun, status),
      tile("Series", count(series), seriesNote(status)),
      accuracyTiles(status),
    ),
    notices.map((text) => notice(text)),
  ];
}
