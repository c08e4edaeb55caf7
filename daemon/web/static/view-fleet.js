// The fleet table, worst first.

import { card, el, empty, fill, table } from "./dom.js";
import { NONE, count, figure, fixed, multiple } from "./format.js";
import { headline } from "./headline.js";
import { stateBadge } from "./incidents.js";
import { href } from "./links.js";
import { listing } from "./listing.js";

// `classes` say how wide a screen must be to show the column.
const FIGURES = [
  { title: "Latest", name: "observed", spell: figure, classes: "wide" },
  {
    title: "Expected",
    name: "expected",
    spell: figure,
    classes: "wider",
    sorts: false,
    hint: "What had been forecast for the latest sample",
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
    spell: fixed,
    classes: "wider",
    hint: "Mean absolute SHAP–GAF correlation",
  },
  {
    title: "Drift",
    name: "drift",
    spell: fixed,
    classes: "wider",
    hint: "How far the correlation has left its usual range; 1 opens an incident",
  },
];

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

export async function fleetView(source) {
  const top = el("div.stack");
  const list = listing({
    hint: `Search ${source.searched}`,
    nouns: ["series", "series"],
    load: ({ q, sort, limit }) => source.fleet({ q, sort, limit }),
    show(rows, { q, sort = "worst" }) {
      if (!rows.length)
        return empty(
          q ? `No series matches “${q}”.` : "No series yet. Each appears with its first sample.",
        );
      const sortable = (title, by) => ({
        title: el("button", { onclick: () => list.filter({ sort: by }) }, title),
        sorted: by === sort ? (by === "station" ? "ascending" : "descending") : null,
      });
      const station = ({ station, kpi, labels = {} }) => [
        el("a", { href: href({ station, kpi }) }, station),
        el("span.narrow-only.aside", kpi),
        Object.keys(labels).length > 0 && el("span.aside", Object.values(labels).join(" · ")),
      ];
      return table(
        [
          { ...sortable("Station", "station"), classes: "name", cell: station },
          { title: "KPI", classes: "kpi.wide", cell: (row) => row.kpi },
          {
            ...sortable("State", "worst"),
            hint: "Worst first: open incidents, then recent ones, then error",
            cell: stateBadge,
          },
          { title: "Window", cell: sparkline },
          ...FIGURES.map(({ title, name, spell, classes, hint, sorts = true }) => ({
            ...(sorts ? sortable(title, name) : { title }),
            classes: `number.${classes}`,
            hint,
            cell: (row) => spell(row[name]),
          })),
        ],
        rows,
      );
    },
  });
  function refresh(status) {
    fill(top, headline(status));
    return list.refresh();
  }
  await refresh(await source.status());
  return {
    title: "Fleet",
    tab: "fleet",
    body: [top, card("Fleet", list.search, list.body)],
    refresh,
  };
}
