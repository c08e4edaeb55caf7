// `evaluate --report`: the scores, and each model's timeline over one span and on the same scales.

import { sweep } from "./chart.js";
import { card, dropDown, el, fill, notice, table } from "./dom.js";
import { count, plural } from "./format.js";
import { bar, main } from "./frame.js";
import { amend, here } from "./links.js";
import { jsonPart, timelinePart } from "./parts.js";
import { Span } from "./span.js";
import { timelineCard, timelineChart } from "./timeline-chart.js";

const STEPS_SHOWN = 120; // at first: few enough to see a forecast lag by one
const TERMS =
  "Strength: how closely a model's SHAP values follow the shape of its window, from 0 to 1; it is the depth of colour in the heat maps below. " +
  "Focus: how many samples a forecast rests on, in effect. A model with a small focus follows a change sooner, and noise too. " +
  "Neither is a score: they tell how a model works, and the errors how well.";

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

/** Where models differ most: how soon they follow, and what they look at meanwhile. */
function sharpestChange({ time, observed, step, first, last }) {
  const jump = (row) => (time[row] > first ? Math.abs(observed[row] - observed[row - 1]) : 0);
  const at =
    time[[...time.keys()].reduce((sharpest, row) => (jump(row) > jump(sharpest) ? row : sharpest))];
  const from = Math.max(Math.min(at - (STEPS_SHOWN / 2) * step, last - STEPS_SHOWN * step), first);
  return [from, Math.max(Math.min(from + STEPS_SHOWN * step, last), from + step)];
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
  const limit = Math.max(...timelines.map((timeline) => timeline.limit()));
  const span = new Span(timelines[0], sharpestChange, "Sharpest change");
  const names = charted.map(([station, kpi], at) => [`${at}`, `${station} ${kpi}`]);
  const more = [
    " All models share their scales, and zoom together.",
    series > charted.length &&
      ` The first ${count(charted.length)} of ${count(series)} series are charted.`,
    charts[0].cut && ` Only the last ${count(mostForecasts)} forecasts are charted.`,
  ];
  const panel = (timeline, at) =>
    el("div", el("h3", charts[at].model), timelineChart({ timeline, limit }, span, timelines));
  const menu = dropDown("Series", names, place, (chosen) => {
    amend({ series: chosen, from: null, until: null, last: null });
    show(chosen);
  });
  fill(holder, timelineCard(span, el("div.models", timelines.map(panel)), { menu, more }));
  sweep();
}

const holder = el("div");
bar(null, el("span.pulse", "Models side by side"));
fill(main, scoresCard(), holder);
const { series: asked = "0" } = here();
await show(Object.keys(charted).includes(asked) ? asked : "0").catch((error) =>
  fill(holder, notice(error.message)),
);
