// `evaluate --report`: the scores, and each model's course over the same span and on the same scales.

import { sweep } from "./chart.js";
import { READING, Span, courseChart, courseLegend } from "./course.js";
import { card, el, fill, table } from "./dom.js";
import { count, figure, plural } from "./format.js";
import { bar, main } from "./frame.js";
import { jsonPart, timelinePart } from "./parts.js";

const STEPS_SHOWN = 120; // at first: few enough to see a forecast lag by one

const { models, keys, series, most_forecasts: mostForecasts, note } = await jsonPart("index");

/** With its trailing zeros, so that a column lines up. */
const score = (value) => (value > 0 && value < 999 ? value.toPrecision(3) : figure(value));

function scores() {
  const headings = [
    ...new Set(models.flatMap((model) => model.scores.map(([heading]) => heading))),
  ];
  const column = (title) => ({
    title,
    classes: "number",
    cell: (model) => score(new Map(model.scores).get(title)),
  });
  const columns = [
    { title: "Model", cell: ({ name }) => el("strong", name) },
    ...headings.map(column),
  ];
  return card(
    "Scores",
    el("span.hint", plural(series, "series", "series")),
    table(columns, models),
    el("footer", note),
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

async function courses(place) {
  const shown = await Promise.all(
    [...models.entries()]
      .filter(([, { starts }]) => place in starts)
      .map(async ([model, { name, starts }]) => {
        const timeline = await timelinePart(`timeline-${model}-${place}`);
        // The samples before the scored span are there only to redraw its first windows.
        return {
          name,
          timeline: Object.assign(timeline, { first: starts[place], last: timeline.time.at(-1) }),
        };
      }),
  );
  const peers = shown.map(({ timeline }) => timeline);
  const limit = Math.max(...peers.map((timeline) => timeline.limit()));
  const span = new Span(peers[0], sharpestChange, { homeName: "Sharpest change" });
  const option = ([station, kpi], value) =>
    el("option", { value, selected: value === place ? "" : null }, `${station} ${kpi}`);
  const menu = el(
    "select",
    { "aria-label": "Series", onchange: ({ target }) => courses(Number(target.value)) },
    keys.map(option),
  );
  const cuts = [
    series > keys.length &&
      ` The first ${count(keys.length)} of ${count(series)} series are charted.`,
    peers[0].length > mostForecasts &&
      ` Only the last ${count(mostForecasts)} forecasts are charted.`,
  ];
  const panel = ({ name, timeline }) =>
    el("div", el("h3", name), courseChart({ timeline, limit }, span, { peers }));
  fill(
    holder,
    card(
      "Correlation, forecast and error",
      el("div.controls.spread", el("div.controls", menu, courseLegend()), span.controls),
      el("div.models", shown.map(panel)),
      el("p.reading", READING, " All models share their scales, and zoom together.", cuts),
    ),
  );
  sweep();
}

const holder = el("div");
bar(null, el("span.pulse", "Models side by side"));
fill(main, scores(), holder);
if (keys.length) await courses(0);
