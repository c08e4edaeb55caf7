// `evaluate --report`: the scores, and each model's timeline over one span and on the same scales.

import { sweep } from "./chart.js";
import { card, dropDown, el, fill, notice, table } from "./dom.js";
import { count, plural } from "./format.js";
import { bar, main } from "./frame.js";
import { amend, here } from "./links.js";
import { TERMS, modelsCard } from "./models.js";
import { jsonPart, timelinePart } from "./parts.js";

const {
  scores,
  verdict,
  notes,
  series,
  charted,
  most_forecasts: mostForecasts,
} = await jsonPart("index");

function scoresCard() {
  const [headings, ...rows] = scores;
  const column = (title, at) =>
    at
      ? { title, classes: "number", cell: (row) => row[at] }
      : { title: "Model", cell: ([name]) => el("strong", name) };
  return card(
    "Scores",
    el("span.hint", plural(series, "series", "series")),
    verdict && el("p.verdict", verdict),
    table(headings.map(column), rows),
    el(
      "footer.notes",
      [...notes, TERMS].map((note) => el("p", note)),
    ),
  );
}

async function show(place) {
  const [, , charts] = charted[place];
  const timelines = await Promise.all(
    charts.map(async ({ part, first }) => {
      const timeline = await timelinePart(part);
      // The samples before the scored span are there only to redraw its first windows.
      return Object.assign(timeline, { first, last: timeline.time.at(-1) });
    }),
  );
  const names = charted.map(([station, kpi], at) => [`${at}`, `${station} ${kpi}`]);
  const more = [
    series > charted.length &&
      ` The first ${count(charted.length)} of ${count(series)} series are charted.`,
    charts[0].cut && ` Only the last ${count(mostForecasts)} forecasts are charted.`,
  ];
  const menu = dropDown("Series", names, place, (chosen) => {
    amend({ series: chosen, from: null, until: null, last: null });
    show(chosen);
  });
  const headings = charts.map(({ model }) => model);
  fill(holder, modelsCard(headings, timelines, { menu, more }));
  sweep();
}

const holder = el("div");
bar(null, el("span.pulse", "Models side by side"));
fill(main, scoresCard(), holder);
const { series: asked = "0" } = here();
await show(Object.keys(charted).includes(asked) ? asked : "0").catch((error) =>
  fill(holder, notice(error.message)),
);
