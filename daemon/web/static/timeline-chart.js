// A timeline as AIChronoLens shows it: the correlation, the forecast and the error on one time axis.

import {
  band,
  chart,
  colourBar,
  fewTicks,
  hovering,
  legend,
  line,
  narrow,
  timeAxis,
  valueAxis,
  valueRange,
} from "./chart.js";
import { card, el } from "./dom.js";
import { signed, spellerFor, stamp, unstamp } from "./format.js";
import { incidentBands } from "./incident-bands.js";
import { go } from "./links.js";
import { extremes, known, quantiles } from "./numbers.js";
import { limitLines } from "./outlook.js";
import { colour, colourScale } from "./theme.js";
import { thinned } from "./timeline.js";

const PANELS = { heat: [0.655, 1], traffic: [0.185, 0.595], error: [0, 0.15] };
const WITHOUT_HEAT = { heat: [0.88, 1], traffic: [0.22, 0.81], error: [0, 0.18] };
const READING =
  "Each column of the heat map is one forecast, and each row a sample of its window, the newest at the bottom. " +
  "Strong colour means the forecast's SHAP values follow (red) or oppose (blue) the pattern of the window as seen from that sample. " +
  "A sudden vertical edge is the model changing what it looks at.";

/** Around one or more `charts` of a span. `more` follows the sentences on how to read them. */
export function timelineCard(
  span,
  charts,
  { title = "Correlation, forecast and error", menu, more } = {},
) {
  const keys = legend(
    ["actual", "Actual"],
    ["baseline", "Usual"],
    ["forecast", "Forecast"],
    ["interval", "90% interval"],
  );
  const zooming = el("span.mouse-only", " Drag to zoom, double-click to go back.");
  return card(
    title,
    el("div.controls.spread", el("div.controls", menu, keys), span.controls),
    span.notice,
    charts,
    el("p.reading", READING, zooming, more),
  );
}

/**
 * `subject` is {timeline, limit, limits, incidents, now, chosen}, and is read again at every drawing.
 * `peers` are timelines whose charts should have the same scales as this one.
 */
export function timelineChart(subject, span, peers = []) {
  const node = chart(
    "timeline",
    "Correlation, forecast and error over time",
    (width) => build(subject, span.range, width, peers),
    {
      relayout: (changed) => {
        const range = [changed["xaxis.range[0]"], changed["xaxis.range[1]"]];
        if (range[0]) span.zoom(...range.map(unstamp));
      },
      doubleclick: () => span.set({}),
      clickannotation: ({ annotation }) => annotation.name && go({ event: annotation.name }),
    },
  );
  span.charts.push(node);
  return node;
}

function build(subject, [from, until], width, peers) {
  const {
    timeline,
    incidents = [],
    now,
    chosen,
    noHeat = "No correlation is known for this span",
  } = subject;
  const limit = timeline.explainedIn(from, until).length ? subject.limit : 0;
  const small = narrow(width);
  const margin = { l: small ? 42 : 66, r: small ? 34 : 62, t: 8, b: 38 };
  const pixels = Math.max(width - margin.l - margin.r, 50);
  const all = timeline.points(from, until);
  const points = thinned(all, from, until, pixels / 1.5);
  const crowded = all.length > pixels;
  const column = (name, among = points) =>
    among.map((point) => (known(point[name]) ? point[name] : null));
  const x = points.map((point) => stamp(point.time));
  const scaled = peers.length ? peers.flatMap((peer) => peer.points(from, until)) : points;
  const worst = Math.max(...extremes(column("error", scaled)).map(Math.abs));
  const panels = limit ? PANELS : WITHOUT_HEAT;

  const data = [
    band(points, "interval"),
    line(x, column("forecast"), "forecast", crowded ? 0.8 : 1.6, dots(points, "forecast")),
    line(x, column("actual"), "actual", crowded ? 0.6 : 1.2, {
      ...dots(points, "actual", all.length < pixels / 12),
      ...hovering(points.map(describe)),
    }),
    line(x, column("error"), "error", 0.9, {
      yaxis: "y3",
      ...dots(points, "error"),
      ...hovering(points.map(({ error }) => `Error <b>${signed(error)}</b>`)),
    }),
    line(x, column("usual"), "muted", 1, {
      line: { color: colour("muted"), width: 1, dash: "dot" },
    }),
  ];
  const { shapes, annotations } = incidentBands(incidents, {
    from,
    until,
    now,
    pixels,
    chosen,
    domain: [0, panels.traffic[1]],
  });
  if (limit) {
    const { x: times, lags, z } = timeline.heat(from, until, pixels);
    data.push({
      type: "heatmap",
      yaxis: "y2",
      x: times,
      y: lags,
      z,
      zmin: -limit,
      zmax: limit,
      zsmooth: times.length > pixels / 4 ? "fast" : false,
      colorscale: colourScale("heat"),
      colorbar: colourBar(panels.heat, limit, small ? "" : "Correlation"),
      hoverongaps: false,
      hovertemplate: "%{x}<br>Lag %{y}: correlation <b>%{z:.2f}</b><extra></extra>",
    });
  } else {
    annotations.push({
      text: noHeat,
      xref: "paper",
      yref: "paper",
      x: 0.5,
      y: 0.94,
      yanchor: "middle",
      showarrow: false,
      font: { size: 12 },
    });
  }
  shapes.push({
    type: "rect",
    xref: "paper",
    yref: "paper",
    x0: 0,
    x1: 1,
    y0: panels.heat[0],
    y1: 1,
    fillcolor: colour("blank"),
    line: { width: 0 },
    layer: "below",
  });
  const layout = {
    margin,
    shapes: [...shapes, ...limitLines(subject.limits)],
    annotations,
    hovermode: "closest",
    hoverdistance: 200,
    xaxis: timeAxis({
      range: [stamp(from), stamp(until)],
      anchor: "y3",
      nticks: Math.round(pixels / 85) + 2,
    }),
    yaxis: valueAxis("Value", panels.traffic, {
      range: valueRange(
        column("actual", scaled),
        column("forecast", scaled),
        column("usual", scaled),
        quantiles(column("upper", scaled), 0.9),
      ),
    }),
    yaxis2: valueAxis("Lag (steps)", panels.heat, {
      range: [-0.5, timeline.window],
      showgrid: false,
      zeroline: false,
      visible: limit > 0,
    }),
    yaxis3: valueAxis("Error", panels.error, fewTicks(-worst, worst)),
  };
  return { data, layout };
}

/** Spread over a `line`, which would not show a point that has a gap on both sides. */
function dots(points, name, everywhere) {
  const has = (i) => known(points[i]?.[name]);
  const size = points.map((_, i) => (everywhere || (has(i) && !has(i - 1) && !has(i + 1)) ? 4 : 0));
  const marker = { color: colour(name), size, line: { width: 0 }, opacity: 1 };
  return size.some(Boolean) && { mode: "lines+markers", marker }; // plotly draws even those of size 0
}

function describe({ actual, usual, forecast, lower, upper }) {
  const spell = spellerFor(actual, usual, lower, upper);
  return [
    `Actual <b>${spell(actual)}</b>`,
    known(usual) && `Usual <b>${spell(usual)}</b>`,
    known(forecast) && `Forecast <b>${spell(forecast)}</b> (${spell(lower)} to ${spell(upper)})`,
  ]
    .filter(Boolean)
    .join("<br>");
}
