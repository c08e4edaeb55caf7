// A report's first view: the worst series over the whole replay, with their incidents named.

import { band, chart, legend, line, narrow, timeAxis, valueAxis, valueRange } from "./chart.js";
import { card, el } from "./dom.js";
import { DAY, capital, duration, figure, stamp } from "./format.js";
import { incidentBands } from "./incident-bands.js";
import { go, href } from "./links.js";
import { known, quantiles } from "./numbers.js";
import { colour } from "./theme.js";
import { thinned } from "./timeline.js";
import { usualDay } from "./usual-day.js";

const SPIKE_ROOM = 1.6; // times the 99.8th percentile; a lone spike past that must not flatten the rest
const CHARTED = ["critical", "warning"]; // the many spikes would bury them
const NAME_ROOM = 64; // pixels
const NOTABLE = 1.5; // times the usual level, for a busy spell to be named

/** How many incidents began when, which shows trouble at many stations at once. */
export function onsetsCard({ bin, counts }, { first, newest }) {
  const bars = (severity) => {
    const own = counts.filter(([, other]) => other === severity);
    return {
      type: "bar",
      x: own.map(([start]) => stamp(start + bin / 2)),
      y: own.map(([, , number]) => number),
      width: 0.85 * bin,
      marker: { color: colour(`${severity}-mark`), line: { width: 0 } },
      hovertemplate: `%{y} ${severity}<extra></extra>`,
    };
  };
  const build = (width) => ({
    data: CHARTED.map(bars),
    layout: {
      barmode: "stack",
      hovermode: "x unified",
      margin: { l: narrow(width) ? 42 : 50, r: 8, t: 4, b: 22 },
      xaxis: wholeSpan(first, newest, width),
      yaxis: valueAxis("", [0, 1], { nticks: 4, autorangeoptions: { include: 4 } }),
    },
  });
  const keys = legend(...CHARTED.map((severity) => [`swatch.${severity}`, capital(severity)]));
  return card(
    `Incidents begun, every ${duration(bin)}`,
    keys,
    chart("onsets", "Incidents over time", build),
  );
}

function wholeSpan(from, until, width) {
  const tickformatstops = [
    { dtickrange: [null, DAY - 1], value: "%b %-d %H:%M" },
    { dtickrange: [DAY, 15 * DAY], value: "%b %-d" },
  ];
  return timeAxis({
    range: [stamp(from), stamp(until)],
    fixedrange: true,
    nticks: Math.round(width / 95) + 1,
    tickformatstops,
  });
}

export function glanceCard(highlights, now) {
  const shown = highlights.map((series) => ({
    ...series,
    usual: series.whole && usualDay(series.timeline),
  }));
  const keys = [
    ["strip", "Actual"],
    ...(shown.some(({ usual }) => usual)
      ? [
          ["usual", "Usual for the hour"],
          ["busy", "Far above it"],
        ]
      : []),
  ];
  return card(
    "At a glance",
    legend(...keys),
    el(
      `div.strips.of-${shown.length}`,
      shown.map((series) => strip(series, now)),
    ),
  );
}

function strip(series, now) {
  const { station, kpi, timeline } = series;
  const node = chart(
    "strip",
    `${station} ${kpi} over the whole replay`,
    (width) => build(series, now, width),
    {
      clickannotation: ({ annotation }) => annotation.name && go({ event: annotation.name }),
    },
  );
  node.addEventListener("click", ({ target, clientX }) => {
    if (target.closest(".annotation")) return;
    const { left, width } = node.querySelector(".nsewdrag").getBoundingClientRect();
    const time = timeline.first + ((clientX - left) / width) * (timeline.last - timeline.first);
    go({ station, kpi, at: `${stamp(time).slice(0, 16)}Z` });
  });
  return el(
    "div.glance",
    el("h3", el("a", { href: href({ station, kpi }) }, station), el("span", kpi)),
    node,
  );
}

function build({ timeline, incidents, usual }, now, width) {
  const margin = { l: narrow(width) ? 42 : 50, r: 8, t: 20, b: 22 };
  const [from, until, pixels] = [timeline.first, timeline.last, width - margin.l - margin.r];
  const points = thinned(timeline.points(from, until), from, until, pixels / 1.5);
  const x = points.map((point) => stamp(point.time));
  const actual = points.map((point) => (known(point.actual) ? point.actual : null));
  const [low, high] = quantiles(timeline.observed, 0, 0.998);
  const ceiling = high > low ? low + SPIKE_ROOM * (high - low) : Infinity;
  const range = valueRange(actual.map((value) => value && Math.min(value, ceiling)));
  const grave = incidents.filter((event) => event.severity !== "info");
  const { shapes, annotations } = incidentBands(grave, {
    from,
    until,
    now,
    pixels,
    domain: [0, 1],
  });
  const data = [line(x, actual, "strip", 0.9)];

  if (usual) {
    const isBusy = ({ time }) =>
      usual.busy.some((spell) => time >= spell.from && time <= spell.until);
    if (usual.periods.length < 2 * pixels) data.unshift(band(usual.periods, "usual"));
    data.push(
      line(
        x,
        actual.map((value, i) => (isBusy(points[i]) ? value : null)),
        "busy",
        1.4,
      ),
    );
    const [spell] = usual.busy;
    if (spell?.ratio >= NOTABLE) {
      const early = ((spell.from - from) / (until - from)) * pixels < NAME_ROOM;
      annotations.push({
        text: `${figure(Number(spell.ratio.toPrecision(2)))}× usual`,
        x: stamp(early ? spell.until : spell.from),
        xanchor: early ? "left" : "right",
        xshift: early ? 3 : -3,
        y: 0.97,
        yref: "paper",
        yanchor: "top",
        showarrow: false,
        bgcolor: colour("card"),
        font: { size: 11, weight: 700, color: colour("busy") },
      });
    }
  }
  const xaxis = wholeSpan(from, until, width);
  return {
    data,
    layout: {
      margin,
      shapes,
      annotations,
      xaxis,
      yaxis: valueAxis("", [0, 1], { range, nticks: 4 }),
    },
  };
}
