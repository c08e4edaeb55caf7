// What is to come: the forecasts of `--ahead` with their intervals, and the chance of a `--limit`.

import { chart, hovering, legend, line, narrow, timeAxis, valueAxis, valueRange } from "./chart.js";
import { card, el, tile } from "./dom.js";
import { duration, percent, spellerFor, stamp, when } from "./format.js";
import { known } from "./numbers.js";
import { colour } from "./theme.js";
import { thinned } from "./timeline.js";

const LIKELY = 0.5; // a chance from which the figure is coloured
const SURE = 0.995; // a chance that would round to a certainty, which no forecast has

export const chanceOf = (chance) =>
  chance >= SURE ? ">99%" : known(chance) && chance < 1 - SURE ? "<1%" : percent(chance);

/** A limit is the operator's own figure, so it is not rounded. */
export function chanceTile({ latest: { chance }, limits = {}, within }) {
  const sides = Object.entries(limits).map(
    ([side, at]) => `${side === "<" ? "under" : "over"} ${at}`,
  );
  return (
    sides.length > 0 &&
    tile(
      `Chance within ${duration(within)}`,
      chanceOf(chance),
      `of going ${sides.join(" or ")}`,
      chance >= LIKELY && "warning",
    )
  );
}

/** Plotly's shapes: a dashed line at each limit. */
export const limitLines = (limits = {}) =>
  Object.values(limits).map((at) => ({
    type: "line",
    xref: "paper",
    x0: 0,
    x1: 1,
    y0: at,
    y1: at,
    line: { color: colour("warning-mark"), width: 1.2, dash: "dash" },
  }));

function build({ latest, ahead, limits, timeline }, width) {
  const reach = Math.max(...ahead.map(({ time }) => time)) - latest.time;
  const [from, until] = [
    Math.max(latest.time - reach, timeline?.first ?? latest.time),
    latest.time + 1.04 * reach,
  ];
  const past = thinned(timeline?.points(from, latest.time) ?? [], from, until, width);
  const actual = past.map((point) => (known(point.actual) ? point.actual : null));
  const [forecast, lower, upper] = ["forecast", "lower", "upper"].map((name) =>
    ahead.map((one) => one[name]),
  );
  const x = ahead.map(({ time }) => stamp(time));
  const data = [
    line(
      past.map(({ time }) => stamp(time)),
      actual,
      "actual",
      1.1,
    ),
    line(
      x.flatMap((at) => [at, at, null]),
      ahead.flatMap((one) => [one.lower, one.upper, null]),
      "interval",
      12,
    ),
    line(x, forecast, "forecast", 0, {
      mode: "markers",
      marker: { size: 8, color: colour("forecast") },
      ...hovering(
        ahead.map(
          (one) => `In ${one.lead}: <b>${spellerFor(one.lower, one.upper)(one.forecast)}</b>`,
        ),
      ),
    }),
  ];
  const layout = {
    margin: { l: narrow(width) ? 42 : 66, r: narrow(width) ? 34 : 62, t: 4, b: 38 },
    shapes: limitLines(limits),
    xaxis: timeAxis({
      range: [stamp(from), stamp(until)],
      fixedrange: true,
      nticks: Math.round(width / 100) + 1,
    }),
    yaxis: valueAxis("Value", [0, 1], {
      range: valueRange(actual, lower, upper, Object.values(limits)),
    }),
  };
  return { data, layout };
}

export function aheadCard(series) {
  if (!series.ahead?.length) return null;
  const figure = ({ lead, time, forecast, lower, upper }) => {
    const spell = spellerFor(lower, upper);
    return tile(
      `In ${lead}, at ${when(time)}`,
      spell(forecast),
      `${spell(lower)} to ${spell(upper)}`,
    );
  };
  const keys = [
    ["actual", "Actual"],
    ["point", "Forecast"],
    ["interval", "90% interval"],
  ];
  if (Object.keys(series.limits).length) keys.push(["limit", "Limit"]);
  return card(
    "Ahead",
    legend(...keys),
    chart("ahead", "The forecasts for each lead time", (width) => build(series, width)),
    el("div.leads", series.ahead.map(figure)),
  );
}
