// The fleet table, worst first.

import { card, el, empty, fill, table } from "./dom.js";
import { NONE, count, fixed, multiple, spellerFor } from "./format.js";
import { headline } from "./headline.js";
import { link } from "./links.js";
import { listing } from "./listing.js";
import { chanceOf } from "./outlook.js";
import { requireOneOf } from "./refusal.js";
import { STATES, ageOf, stateBadge } from "./states.js";

const inUnits = (value, { observed, usual, lower, upper }) =>
  spellerFor(observed, usual, lower, upper)(value);

// `classes` say how wide a screen must be to show the column.
const FIGURES = [
  { title: "Latest", name: "observed", spell: inUnits, classes: "wide" },
  {
    title: "Usual",
    name: "usual",
    spell: inUnits,
    classes: "wide",
    sorts: false,
    hint: "What a healthy series would have shown for the latest sample",
  },
  {
    title: "Score",
    name: "score",
    spell: (value) => fixed(value, 1),
    classes: "wide",
    hint: "How unusual the latest sample is; 1 is the edge of normal",
  },
  {
    title: "Chance",
    name: "chance",
    spell: chanceOf,
    classes: "wide",
    optional: true,
    hint: "Of crossing its limit soon",
  },
  {
    title: "Incidents",
    name: "incidents",
    spell: (number) => (number ? count(number) : NONE),
    classes: "wide",
    hint: "Of warning or worse",
  },
  {
    title: "Error",
    name: "error_ratio",
    spell: multiple,
    classes: "wide",
    hint: "Against repeating the last value; under 1 is better",
  },
  {
    title: "Strength",
    name: "strength",
    spell: (value) => fixed(value),
    classes: "wider",
    hint: "Mean absolute SHAP–GAF correlation",
  },
  {
    title: "Drift",
    name: "drift",
    spell: (value) => fixed(value),
    classes: "wider",
    hint: "How far the correlation has left its usual range; 1 opens an incident",
  },
];
const ORDERS = ["worst", "station", ...FIGURES.filter((f) => f.sorts !== false).map((f) => f.name)];

function sparkline({ spark, severity }) {
  if (!spark) return null;
  const d = spark
    .map((height, i) =>
      height === null ? "" : `${spark[i - 1] == null ? "M" : "L"}${i} ${99 - height}h0`,
    )
    .join("");
  const box = {
    viewBox: `0 0 ${spark.length - 1} 99`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  return el(`svg.spark.${severity ?? "quiet"}`, box, el("path", { d }));
}

export async function fleetView(source, place, status) {
  requireOneOf(place, "sort", ORDERS);
  const top = el("div.stack");
  const list = listing(source, {
    hint: "Search station, KPI or label=value",
    nouns: ["series", "series"],
    load: ({ q, sort, state, offset, limit }) => source.fleet({ q, sort, state, offset, limit }),
    show(rows, { q, state, sort = "worst" }) {
      if (!rows.length)
        return empty(
          q || state ? "No series matches." : "No series yet. Each appears with its first sample.",
        );
      const stateAndAge = (row) => {
        const age = ageOf(row, status.time ?? status.newest);
        return [stateBadge(row), age && el("span.aside", age)];
      };
      const sortable = (title, by) => ({
        title: el("button", { onclick: () => list.filter({ sort: by }) }, title),
        sorted: by === sort ? (by === "station" ? "ascending" : "descending") : null,
      });
      const wanted = ({ name, optional }) => !optional || name === sort || status.limited;
      const kpi = ({ kpi: name, kpi_kind: kind }) => [
        name,
        kind !== "volume" && el("span.aside", kind),
      ];
      const station = ({ station, kpi, labels = {} }) => [
        link({ station, kpi }, station),
        el("span.narrow-only.aside", kpi),
        Object.keys(labels).length > 0 && el("span.aside", Object.values(labels).join(" · ")),
      ];
      return table(
        [
          { ...sortable("Station", "station"), classes: "name", cell: station },
          { title: "KPI", classes: "kpi.wide", cell: kpi },
          {
            ...sortable(source.live ? "State" : "Last state", "worst"),
            hint: "Worst first: by incidents, then by error",
            cell: stateAndAge,
          },
          { title: "Window", cell: sparkline },
          ...FIGURES.filter(wanted).map(({ title, name, spell, classes, hint, sorts = true }) => ({
            ...(sorts ? sortable(title, name) : { title }),
            classes: `number.${classes}`,
            hint,
            cell: (row) => spell(row[name], row),
          })),
        ],
        rows,
      );
    },
  });
  const controls = el("div.controls", list.menu("state", STATES), list.search);
  function refresh(latest) {
    status = latest;
    fill(top, headline(status));
    return list.refresh();
  }
  await refresh(status);
  return {
    title: "Fleet",
    tab: "fleet",
    body: [top, card("Fleet", controls, list.body)],
    refresh,
  };
}
