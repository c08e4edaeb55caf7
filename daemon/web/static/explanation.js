// One forecast explained: its window, the SHAP values over it, their correlation, and the field.

import {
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
import { card, el, empty } from "./dom.js";
import { DAY, capital, clock, figure, percent, signed, spellerFor, stamp, when } from "./format.js";
import { field } from "./gramian.js";
import { extremes, sum } from "./numbers.js";
import { colour, colourScale } from "./theme.js";

const NAMED = 3; // samples, as in an event's summary

// From bottom to top of each panel: the window, then its SHAP values, then their correlation.
const PANELS = {
  window: [[0, 1]],
  shap: [
    [0.54, 1],
    [0, 0.48],
  ],
  all: [
    [0.69, 1],
    [0.26, 0.62],
    [0, 0.19],
  ],
};

export const NO_FORECAST = "No sample opened this incident, so there is no forecast to explain.";
const SHAP_READING =
  "Each bar is how far that sample pushed the forecast up (red) or down (blue), compared with a flat window at the series' typical level.";
const FIELD_READING =
  "Each cell pairs two samples of the window: bright where both are near its top or both near its bottom, " +
  "dark where they lie at opposite ends or both in the middle. Blocks are spells at one level, and a thin cross is a spike.";

const timesOf = ({ time, step, window }) => window.map((_, i) => time - (window.length - i) * step);

/** Two cards: the window with its SHAP values, and its field. */
export function explanationCards(title, explanation) {
  const explained = Boolean(explanation.attributions);
  const keys = [
    ["actual", "Window"],
    ["baseline", "Typical level"],
    ["point", "Forecast"],
  ];
  if (Object.keys(explanation.discounted ?? {}).length)
    keys.push(["discounted", "Glitch, read as"]);
  const shap = card(
    title,
    explained && legend(...keys),
    chart("shap", "The window and its SHAP values", (width) => shapFigure(explanation, width)),
    explained
      ? [
          el("p.reading", SHAP_READING),
          el("div.accounts", support(explanation), addition(explanation)),
        ]
      : el("p.reading", NO_FORECAST),
  );
  const cells = field(explanation.window);
  const holder = el(
    "div.field-holder",
    cells
      ? chart("field", "The Gramian Angular Field", () => fieldFigure(explanation, cells))
      : empty("The window is flat, so it has no field."),
  );
  return el(
    "div.explanation",
    shap,
    card("Gramian Angular Field", null, holder, el("p.reading", FIELD_READING)),
  );
}

function support({ attributions, ...explanation }) {
  const times = timesOf(explanation);
  const total = sum(attributions.map(Math.abs));
  const spell = explanation.step * times.length > DAY ? when : clock;
  const rows = [...attributions.keys()]
    .sort((a, b) => Math.abs(attributions[b]) - Math.abs(attributions[a]) || b - a)
    .slice(0, NAMED)
    .filter((i) => Math.abs(attributions[i]) > 0.005 * total)
    .map((i) => [
      `${spell(times[i])} · lag ${times.length - 1 - i} · ${percent(Math.abs(attributions[i]) / total)}`,
      signed(attributions[i]),
    ]);
  return account(
    "Rests most on",
    rows.length ? rows : [["No sample: all are at the typical level", ""]],
  );
}

function addition(explanation) {
  const { window, base, attributions, other, output, forecast, space, scale, model, method } =
    explanation;
  const [inUnits, inSpace] = [
    spellerFor(...extremes(window, [forecast])),
    spellerFor(base, output),
  ];
  const terms = Object.entries(other).filter(
    ([, value]) => Math.abs(value) > 1e-9 * Math.abs(output),
  );
  const inInput = space === "input";
  return account(
    `Adds up, in ${inInput ? "the input's units" : space}`,
    [
      ["Base", inSpace(base)],
      ["Samples", signed(sum(attributions))],
      ...terms.map(([name, value]) => [capital(name), signed(value)]),
      [
        inInput ? "Forecast" : `Output, a forecast of ${inUnits(forecast)}`,
        inSpace(output),
        "total",
      ],
    ],
    `Model ${model}, SHAP ${method}.${inInput ? "" : ` With s = ${figure(scale)}, 0.01 is about 1%.`}`,
  );
}

function account(title, rows, note) {
  const row = ([name, value, kind]) =>
    el(kind ? `div.${kind}` : "div", el("dt", name), el("dd", value));
  return el("div.account", el("h3", title), el("dl", rows.map(row)), note && el("p.reading", note));
}

function shapFigure(explanation, width) {
  const {
    window,
    attributions,
    correlation,
    baseline,
    forecast,
    time,
    step,
    discounted = {},
  } = explanation;
  const times = timesOf(explanation);
  const x = times.map(stamp);
  const inUnits = spellerFor(...extremes(window, [forecast]));
  const hover = (name, values, spell = figure) =>
    hovering(values.map((v, i) => `Lag ${values.length - 1 - i}: ${name} <b>${spell(v)}</b>`));
  const [top, middle, bottom] = PANELS[correlation ? "all" : attributions ? "shap" : "window"];
  const pad = Math.max(step, (time - times[0]) * 0.012);
  const data = [
    line(x, window, "actual", 1.2, {
      ...hover("sample", window, inUnits),
      mode: window.length < 40 ? "lines+markers" : "lines",
    }),
  ];
  const layout = {
    margin: { l: narrow(width) ? 42 : 66, r: 8, t: 6, b: 38 },
    hovermode: "x",
    xaxis: timeAxis({
      range: [stamp(times[0] - pad), stamp(time + pad)],
      anchor: bottom ? "y3" : middle ? "y2" : "y",
      nticks: Math.round(width / 100) + 1,
    }),
    yaxis: valueAxis("Value", top, { range: valueRange(window, [forecast, baseline]) }),
  };
  if (!attributions) return { data, layout };

  const dots = (at, y, marker, name) =>
    line(at.map(stamp), y, "forecast", 0, {
      mode: "markers",
      marker,
      ...hovering(y.map((value) => `${name} <b>${inUnits(value)}</b>`)),
    });
  const stems = (sign, name) => {
    const own = [...attributions.keys()].filter((i) => sign * attributions[i] > 0);
    const thickness = Math.min(Math.max((0.75 * width) / window.length, 2), 14);
    return line(
      own.flatMap((i) => [x[i], x[i], null]),
      own.flatMap((i) => [0, attributions[i], null]),
      name,
      thickness,
      { yaxis: "y2" },
    );
  };
  data.push(
    line([x[0], stamp(time)], [baseline, baseline], "muted", 1, {
      line: { color: colour("muted"), width: 1, dash: "dot" },
    }),
    dots([time], [forecast], { size: 7, color: colour("forecast") }, "Forecast"),
    dots(
      Object.keys(discounted).map((lag) => times.at(-1 - lag)),
      Object.values(discounted),
      { size: 7, symbol: "circle-open", color: colour("warning-mark") },
      "Read as",
    ),
    stems(1, "up"),
    stems(-1, "down"),
    line(x, attributions, "muted", 0, { yaxis: "y2", ...hover("SHAP", attributions) }),
  );
  layout.yaxis2 = valueAxis("SHAP value", middle, fewTicks(...extremes(attributions, [0])));
  if (correlation) {
    data.push(
      line(x, correlation, "error", 1, { yaxis: "y3", ...hover("correlation", correlation) }),
    );
    layout.yaxis3 = valueAxis("Correlation", bottom, fewTicks(...extremes(correlation, [0])));
  }
  return { data, layout };
}

function fieldFigure(explanation, cells) {
  const times = timesOf(explanation);
  const at = cells.map((_, i) => stamp(times[Math.floor((i * times.length) / cells.length)]));
  const tickformat = times.at(-1) - times[0] > 2 * DAY ? "%b %-d" : "%H:%M";
  const axis = (more) =>
    timeAxis({
      showspikes: false,
      showline: false,
      showgrid: false,
      fixedrange: true,
      nticks: 7,
      tickformat,
      ...more,
    });
  const data = [
    {
      type: "heatmap",
      x: at,
      y: at,
      z: cells,
      zmin: -1,
      zmax: 1,
      zsmooth: cells.length > 100 ? "fast" : false,
      colorscale: colourScale("field"),
      colorbar: colourBar([0, 1], 1, ""),
      hovertemplate: "%{x}<br>%{y}<br><b>%{z:.2f}</b><extra></extra>",
    },
  ];
  return { data, layout: { margin: { l: 44, r: 44, t: 6, b: 26 }, xaxis: axis(), yaxis: axis() } };
}
