// `evaluate --report`: the scores, and each model's course over the same span and on the same scales.

import { sweep } from "./chart.js";
import { READING, Span, courseChart, courseLegend, lastDay } from "./course.js";
import { card, el, fill, table } from "./dom.js";
import { count, figure, plural } from "./format.js";
import { bar, main } from "./frame.js";
import { jsonPart, timelinePart } from "./parts.js";

const { models, keys, series, most_forecasts: mostForecasts, note } = await jsonPart("index");

function scores() {
  const headings = [...new Set(models.flatMap((model) => model.scores.map(([heading]) => heading)))];
  const column = (title) => ({ title, classes: "number", cell: (model) => figure(new Map(model.scores).get(title)) });
  const columns = [{ title: "Model", cell: ({ name }) => el("strong", name) }, ...headings.map(column)];
  return card("Scores", el("span.hint", plural(series, "series", "series")), table(columns, models), el("footer", note));
}

async function courses(place) {
  const shown = await Promise.all(
    [...models.entries()]
      .filter(([, { starts }]) => place in starts)
      .map(async ([model, { name, starts }]) => {
        const timeline = await timelinePart(`timeline-${model}-${place}`);
        // The samples before the scored span are there only to redraw its first windows.
        return { name, timeline: Object.assign(timeline, { first: starts[place], last: timeline.time.at(-1) }) };
      }),
  );
  const peers = shown.map(({ timeline }) => timeline);
  const limit = Math.max(...peers.map((timeline) => timeline.limit()));
  const span = new Span(peers[0], lastDay);
  const option = ([station, kpi], value) => el("option", { value, selected: value === place ? "" : null }, `${station} ${kpi}`);
  const menu = el("select", { "aria-label": "Series", onchange: ({ target }) => courses(Number(target.value)) }, keys.map(option));
  const cuts = [
    series > keys.length && ` The first ${count(keys.length)} of ${count(series)} series are charted.`,
    peers[0].length > mostForecasts && ` Only the last ${count(mostForecasts)} forecasts are charted.`,
  ];
  const panel = ({ name, timeline }) => el("div", el("h3", name), courseChart({ timeline, limit }, span, { peers }));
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
