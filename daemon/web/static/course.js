// A series' course as AIChronoLens shows it: the correlation, the forecast and the error on one time axis.

import {
  chart,
  colourBar,
  extremes,
  fewTicks,
  legend,
  line,
  narrow,
  timeAxis,
  valueAxis,
  valueRange,
} from "./chart.js";
import { choice, el } from "./dom.js";
import { DAY, HOUR, figure, known, signed, stamp, unstamp } from "./format.js";
import { marks } from "./marks.js";
import { colour, scale } from "./theme.js";
import { thinned } from "./timeline.js";
import { quantiles } from "./usual.js";

const PANELS = { heat: [0.655, 1], traffic: [0.185, 0.595], error: [0, 0.15] };
const WITHOUT_HEAT = { heat: [0.88, 1], traffic: [0.22, 0.81], error: [0, 0.18] };
const FEWEST_STEPS = 10; // that zooming leaves in view
const LENGTHS = [
  [3 * HOUR, "3 h"],
  [DAY, "24 h"],
  [7 * DAY, "7 d"],
  [30 * DAY, "30 d"],
  [365 * DAY, "1 y"],
];

export const READING =
  "Each column of the heat map is one forecast, and each row a sample of its window, the newest at the bottom. " +
  "Strong colour means the forecast's SHAP values follow (red) or oppose (blue) the pattern of the window as seen from that sample. " +
  "A sudden vertical edge is the model changing what it looks at.";

export const courseLegend = () =>
  legend(["actual", "Actual"], ["forecast", "Forecast"], ["interval", "90% interval"]);

/** A day, or with coarse steps enough of them to fill a chart. */
export const lastDay = ({ first, last, step }) => [
  Math.max(last - Math.max(DAY, 120 * step), first),
  last,
];
export const whole = ({ first, last }) => [first, last];

/** The span of time on show, shared by the charts in `charts`. */
export class Span {
  /** `home(timeline)` gives the usual span, and `homeName` a button for it. `at` starts elsewhere. */
  constructor(timeline, home, { homeName, at } = {}) {
    Object.assign(this, { timeline, home, charts: [], range: home(timeline), follow: home });
    const total = timeline.last - timeline.first;
    const lengths = LENGTHS.filter(
      ([length]) => length < total && length >= 2 * FEWEST_STEPS * timeline.step,
    );
    const options = [
      ...(homeName ? [["home", homeName]] : []),
      ...lengths.slice(0, 4),
      [Infinity, "All"],
    ];
    const [from, until] = this.range;
    const pressed = homeName ? "home" : until - from >= total ? Infinity : until - from;
    this.lengths = choice("Span", options, pressed, (length) => this.choose(length));
    this.reset = () => (this.lengths.press(pressed), this.choose("home"));
    const pan = (direction, text, label) =>
      el("button", { onclick: () => this.pan(direction), "aria-label": label, title: label }, text);
    this.controls = el(
      "div.controls",
      this.lengths,
      el("div.choice", pan(-1, "‹", "Earlier"), pan(1, "›", "Later")),
    );
    if (!known(at)) return;
    const length = timeline.last - lastDay(timeline)[0];
    this.lengths.press(length);
    this.show(() => this.inside(at - length / 2, length));
  }

  choose(length) {
    const [from, until] = this.range;
    const atEnd = until >= this.timeline.last;
    if (length === "home") this.show(this.home);
    else if (atEnd || length === Infinity)
      this.show(({ first, last }) => [Math.max(last - length, first), last]);
    else this.show(() => this.inside((from + until - length) / 2, length));
  }

  pan(direction) {
    const [from, until] = this.range;
    const range = this.inside(from + (direction * (until - from)) / 2, until - from);
    this.show(() => range);
  }

  zoom(from, until) {
    const length = Math.max(until - from, FEWEST_STEPS * this.timeline.step);
    this.lengths.press(null);
    this.show(() => [(from + until - length) / 2, (from + until + length) / 2]);
  }

  renew(timeline, home = this.home) {
    const follow = this.follow === this.home ? home : this.follow;
    Object.assign(this, { timeline, home }).show(follow);
  }

  inside(from, length) {
    const { first, last } = this.timeline;
    const start = Math.max(Math.min(from, last - length), first);
    return [start, start + length];
  }

  /** `follow(timeline)` gives the span, now and whenever the timeline has grown. */
  show(follow) {
    this.follow = follow;
    this.range = follow(this.timeline);
    this.charts.forEach((node) => node.draw());
  }
}

/**
 * `subject` is {timeline, limit, incidents, now, chosen}, and is read again at every drawing.
 * `peers` are timelines whose charts should have the same scales as this one.
 */
export function courseChart(subject, span, { open, peers = [] } = {}) {
  const node = chart(
    "course",
    "Correlation, forecast and error over time",
    (width) => build(subject, span.range, width, peers),
    {
      relayout: (changed) => {
        const range = [changed["xaxis.range[0]"], changed["xaxis.range[1]"]];
        if (range[0]) span.zoom(...range.map(unstamp));
      },
      doubleclick: () => span.reset(),
      clickannotation: ({ annotation }) => annotation.name && open(annotation.name),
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
    line(x, column("forecast"), "forecast", crowded ? 0.8 : 1.6),
    line(x, column("actual"), "actual", crowded ? 0.6 : 1.2, {
      mode: "lines+markers",
      marker: {
        color: colour("actual"),
        size: points.map((_, i) => (all.length < pixels / 12 || alone(points, i) ? 4 : 0)),
        line: { width: 0 },
        opacity: 1,
      },
      hoverinfo: undefined,
      text: points.map(describe),
      hovertemplate: "%{x}<br>%{text}<extra></extra>",
    }),
    line(x, column("error"), "error", 0.9, {
      yaxis: "y3",
      hoverinfo: undefined,
      text: points.map((p) => signed(p.error)),
      hovertemplate: "%{x}<br>Error <b>%{text}</b><extra></extra>",
    }),
  ];
  const { shapes, annotations } = marks(incidents, {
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
      colorscale: scale("heat"),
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
    shapes,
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

const alone = (points, i) => !known(points[i - 1]?.actual) && !known(points[i + 1]?.actual);

function describe({ actual, forecast, lower, upper }) {
  const expected = known(forecast)
    ? `<br>Forecast <b>${figure(forecast)}</b> (${figure(lower)} to ${figure(upper)})`
    : "";
  return `Actual <b>${figure(actual)}</b>${expected}`;
}

/** One outline for each unbroken run: plotly's own fill between two lines would bridge the gaps. */
export function band(points, name) {
  const [x, y] = [[], []];
  let run = [];
  for (const point of [...points, {}]) {
    if (known(point.lower)) {
      run.push(point);
    } else if (run.length) {
      for (const { time, upper } of run) (x.push(stamp(time)), y.push(upper));
      for (const { time, lower } of run.reverse()) (x.push(stamp(time)), y.push(lower));
      (x.push(null), y.push(null));
      run = [];
    }
  }
  return line(x, y, name, 0, { fill: "toself", fillcolor: colour(name) });
}
