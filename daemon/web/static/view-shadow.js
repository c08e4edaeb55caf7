// `--shadow`: the verdict, one series under both models, and the errors of them all.

import { card, choice, el, empty, fill, notice, table, tile } from "./dom.js";
import { capital, count, figure, fixed, multiple } from "./format.js";
import { here, link } from "./links.js";
import { listing } from "./listing.js";
import { TERMS, modelsCard } from "./models.js";
import { known } from "./numbers.js";
import { refusal, requireOneOf } from "./refusal.js";

const ROWS = 20; // series on a page
const ORDERS = { shadow_ratio: "Worst for the shadow", shadow_gain: "Best for the shadow" };
const TONES = { better: "good", worse: "warning" };
const ADVICE = {
  better:
    "To promote it, put its file in place of the one in service. Keep the old file, to roll back.",
  worse: "Keep the model in service.",
};

function verdict({ models, outcome, ratio, sentence, verdict: { wins, series } }) {
  return [
    el(
      `p.banner.${TONES[outcome] ?? "plain"}`,
      el("span", sentence, " ", ADVICE[outcome]),
      el("strong", capital(outcome)),
    ),
    el(
      "div.tiles",
      ["In service", "Shadow"].map((role, at) => {
        const [name, version] = models[at];
        return tile(role, name, version && `version ${version}`);
      }),
      tile("Shadow's error", multiple(ratio), "of the one in service"),
      tile("Better on", `${count(wins)} of ${count(series)}`, "series that both have forecast"),
    ),
  ];
}

function measures(error, strength, focus) {
  return [
    known(error) && `error ${figure(error)}`,
    known(strength) && `latest strength ${fixed(strength)}`,
    known(focus) && `focus ${fixed(focus, 1)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function seriesTable(rows) {
  const name = ({ station, kpi }) => [
    link({ ...here(), station, kpi, from: null, until: null, last: null }, station),
    el("span.narrow-only.aside", kpi),
  ];
  const error = (title, column) => ({
    title,
    classes: "number.wide",
    hint: "Mean absolute error, over about a week",
    cell: (row) => figure(row[column]),
  });
  return table(
    [
      { title: "Station", classes: "name", cell: name },
      { title: "KPI", classes: "kpi.wide", cell: (row) => row.kpi },
      error("Error in service", "served_error"),
      error("Shadow's error", "shadow_error"),
      { title: "Ratio", classes: "number", cell: (row) => multiple(row.shadow_ratio) },
    ],
    rows,
  );
}

export async function shadowView(source, place, status) {
  if (!status.shadow) throw refusal("No shadow is running. --shadow MODEL starts one.", true);
  requireOneOf(place, "sort", Object.keys(ORDERS));
  const [top, charted] = [el("div.stack"), el("div")];
  const notes = [el("span.hint"), el("span.hint")];
  let [chosen, figures] = [place.station && place];
  const list = listing(source, {
    hint: "Search station, KPI or label=value",
    nouns: ["series", "series"],
    size: ROWS,
    load: ({ q, sort = "shadow_ratio", offset, limit }) => source.fleet({ q, sort, offset, limit }),
    show(rows) {
      chosen ??= rows[0];
      return rows.length ? seriesTable(rows) : empty("No series matches.");
    },
  });

  function showSeries({ latest, timeline, shadow_timeline: shadowed }, models) {
    const { station, kpi } = latest;
    fill(notes[0], measures(latest.served_error, latest.strength, latest.focus));
    fill(notes[1], measures(latest.shadow_error, latest.shadow_strength, latest.shadow_focus));
    if (!shadowed?.length)
      return fill(charted, notice(`${station} ${kpi}: ${source.withoutShadow}`));
    if (figures?.isConnected) return figures.renew([timeline, shadowed]);
    const headings = ["In service", "Shadow"].map((role, at) => [
      `${role}: ${models[at][0]} `,
      notes[at],
    ]);
    const title = [link({ station, kpi }, el("bdi", station)), ` ${kpi}`];
    figures = modelsCard(headings, [timeline, shadowed], { title, more: ` ${TERMS}` });
    fill(charted, figures);
  }

  async function refresh({ shadow }) {
    if (!shadow) throw refusal("The shadow has stopped.");
    fill(top, verdict(shadow));
    await list.refresh();
    if (chosen) showSeries(await source.series(chosen.station, chosen.kpi), shadow.models);
  }

  await refresh(status);
  const order = choice("Order", Object.entries(ORDERS), place.sort ?? "shadow_ratio", (sort) =>
    list.filter({ sort }),
  );
  const controls = el("div.controls", order, list.search);
  return {
    title: "Shadow",
    tab: "shadow",
    body: [top, charted, card("Series", controls, list.body)],
    refresh,
  };
}
