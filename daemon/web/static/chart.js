// What every chart shares: plotly's settings, the axes' look, and redrawing when the page changes.

import { el } from "./dom.js";
import { figure, stamp } from "./format.js";
import { extremes, known } from "./numbers.js";
import { colour } from "./theme.js";

const CONFIG = {
  displayModeBar: false,
  doubleClick: false,
  showTips: false,
  showAxisDragHandles: false,
};
const NARROW = 400; // pixels of chart, under which colour bars and axis titles make way

const charts = new Set();

/** An element that shows `build(width)`, which gives plotly's {data, layout}. `draw()` renews it. */
export function chart(kind, label, build, listeners = {}) {
  const node = el(`div.chart.${kind}`, { role: "img", "aria-label": label });
  let listening = false;
  node.draw = async () => {
    const { clientWidth: width, clientHeight: height } = node;
    if (!width) return;
    node.shown = true;
    const { data, layout } = build(width);
    const annotations = [
      ...(layout.annotations ?? []),
      ...(narrow(width) ? [] : axisNames(layout)),
    ];
    await Plotly.react(node, data, { ...look(), width, height, ...layout, annotations }, CONFIG);
    if (!listening)
      Object.entries(listeners).forEach(([name, listener]) => node.on(`plotly_${name}`, listener));
    listening = true;
    node.dataset.drawn = "";
  };
  node.watcher = new ResizeObserver(() => requestAnimationFrame(node.draw));
  node.watcher.observe(node);
  charts.add(node);
  return node;
}

/** Frees the charts that were on the page and have left it. */
export function sweep() {
  for (const node of charts) {
    if (node.isConnected || !node.shown) continue;
    node.watcher.disconnect();
    Plotly.purge(node);
    charts.delete(node);
  }
}

addEventListener("theme", () => charts.forEach((node) => node.draw()));

export const narrow = (width) => width < NARROW;

function look() {
  const family = getComputedStyle(document.body).fontFamily;
  return {
    font: { family, size: 11, color: colour("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    // A finger that drags over a chart should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("rule"),
      font: { family, size: 12, color: colour("text") },
    },
  };
}

/** In one column at the left edge. Plotly's own titles would each follow their ticks' width. */
function axisNames({ margin, ...layout }) {
  const axes = Object.values(layout).filter((axis) => axis.name && axis.visible !== false);
  return axes.map(({ name, domain }) => ({
    text: name,
    textangle: -90,
    showarrow: false,
    ...{ xref: "paper", x: 0, xanchor: "left", xshift: 4 - margin.l },
    ...{ yref: "paper", y: (domain[0] + domain[1]) / 2, yanchor: "middle" },
  }));
}

/** Zero, and a round figure near each end of the range: a short panel has room for no more. */
export function fewTicks(low, high) {
  const round = (size) => {
    const unit = 10 ** Math.floor(Math.log10(size));
    return unit * Math.floor(size / unit);
  };
  const ends = [low < 0 && -round(-low), high > 0 && round(high)].filter(
    (end) => Math.abs(end) > 0.22 * (high - low),
  );
  const [tickvals, room] = [[0, ...ends], 0.08 * (high - low || 10)];
  return { tickvals, ticktext: tickvals.map(figure), range: [low - room, high + room] };
}

export function valueAxis(name, domain, more = {}) {
  return {
    name,
    ticks: "",
    domain,
    fixedrange: true,
    gridcolor: colour("grid"),
    zerolinecolor: colour("rule"),
    exponentformat: "SI",
    minexponent: 3,
    nticks: 5,
    ticklabelstandoff: 4,
    ...more,
  };
}

export function timeAxis(more = {}) {
  return {
    type: "date",
    ticks: "",
    gridcolor: colour("grid"),
    linecolor: colour("rule"),
    showline: true,
    ticklabelstandoff: 4,
    tickangle: 0,
    hoverformat: "%Y-%m-%d %H:%M UTC",
    showspikes: true,
    spikemode: "across",
    spikedash: "solid",
    spikethickness: -1,
    spikecolor: colour("muted"),
    ...more,
  };
}

export function colourBar(domain, limit, title) {
  return {
    y: domain[0],
    yanchor: "bottom",
    len: domain[1] - domain[0],
    x: 1,
    xpad: 8,
    ypad: 0,
    thickness: 8,
    outlinewidth: 0,
    tickvals: [-0.999 * limit, 0, 0.999 * limit], // plotly drops a tick at the very end
    ticktext: [`−${limit}`, "0", `+${limit}`],
    title: { text: title, side: "right", font: { size: 11 } },
  };
}

/** Spread over a `line`: each point shows its time, then its text. */
export const hovering = (text) => ({
  hoverinfo: undefined,
  text,
  hovertemplate: "%{x}<br>%{text}<extra></extra>",
});

export const line = (x, y, name, width, more = {}) => ({
  type: "scatter",
  mode: "lines",
  x,
  y,
  line: { color: colour(name), width },
  hoverinfo: "skip",
  ...more,
});

/** One outline for each unbroken run: plotly's own fill between two lines would bridge the gaps. */
export function band(points, name) {
  const corners = [];
  let run = [];
  for (const point of [...points, {}]) {
    if (known(point.lower)) {
      run.push(point);
    } else if (run.length) {
      for (const { time, upper } of run) corners.push([stamp(time), upper]);
      for (const { time, lower } of run.reverse()) corners.push([stamp(time), lower]);
      corners.push([null, null]);
      run = [];
    }
  }
  const [x, y] = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
  return line(x, y, name, 0, { fill: "toself", fillcolor: colour(name) });
}

export function legend(...entries) {
  return el(
    "div.legend",
    entries.map(([key, text]) => el("span", el(`i.key.${key}`), text)),
  );
}

/** Starts at zero where that costs little, since an outage should touch the floor. */
export function valueRange(...lists) {
  let [low, high] = extremes(...lists);
  if (high - low < 1e-6 * Math.abs(high)) low = high; // flat, but for rounding
  if (low > 0 && (low < 0.6 * high || low === high)) low = 0;
  const room = high - low || Math.abs(high) || 1;
  return [low - 0.03 * room, high + 0.14 * room];
}
