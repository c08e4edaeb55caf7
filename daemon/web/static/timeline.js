// A series' past, and what of it fits into a chart's pixels. timeline.py gives the columns.

import { stamp } from "./format.js";
import { redraw } from "./gramian.js";
import { known, quantiles } from "./numbers.js";

const MOST_COLUMNS = 900; // of the heat map
const MOST_LAGS = 400; // its rows; a longer window shows every second or third lag
const AVERAGED = 4; // forecasts at most behind one column of a long span
const SAMPLED = 200; // forecasts that set the colour scale; more would not move it
const SCALES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1];

export class Timeline {
  constructor(columns) {
    Object.assign(this, columns);
    this.late.sort(([a], [b]) => a - b); // each fills the gap after it, up to the next
    this.length = this.time.length;
    this.first = this.time[0];
    this.last = this.time[this.length - 1] + this.step; // the newest forecast's time
    this.explained = Array.from(this.time.keys()).filter((row) => known(this.cos_loading[row]));
  }

  /** The first row at or after this time. */
  row(time) {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.time[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  holds = (from, until) => this.row(from) < this.row(until + 1);

  /** R of the forecast that followed this row, oldest sample first. Null where it is undefined. */
  correlation(row) {
    if (!known(this.cos_loading[row])) return null;
    const { time, step, window: length } = this;
    const window = new Float64Array(length);
    for (let lag = 0, at = row; lag < length; lag++) {
      while (at > 0 && time[at] > time[row] - lag * step) at--; // a gap repeats the value before it
      window[length - 1 - lag] = this.observed[at];
    }
    for (const [slot, value, after] of this.late) {
      const newest = time[row];
      if (newest <= after || newest - slot >= 2 * length * step) continue;
      for (let at = slot; at < time[this.row(slot)]; at += step)
        if (newest - at < length * step) window[length - 1 - (newest - at) / step] = value;
    }
    return redraw(window, this.cos_loading[row], this.sin_loading[row]);
  }

  /** A round limit for the colour scale that 98% of the correlations stay within. 0 if none. */
  limit() {
    const every = Math.ceil(this.explained.length / SAMPLED);
    const sizes = this.explained
      .filter((_, i) => i % every === 0)
      .flatMap((row) => [...(this.correlation(row) ?? [])]);
    const [most] = quantiles(sizes.map(Math.abs), 0.98);
    return SCALES.find((limit) => limit >= most) ?? 0;
  }

  /** The times whose forecasts have a correlation. */
  explainedIn(from, until) {
    return this.explained
      .map((row) => this.time[row] + this.step)
      .filter((time) => time >= from && time <= until);
  }

  /** Steps between the explained forecasts of a span, as they are over most of it. */
  spacing(from, until) {
    const times = this.explainedIn(from, until);
    const steps = times.slice(1).map((time, i) => (time - times[i]) / this.step);
    const [usual = 1] = quantiles(steps, 0.75);
    return usual < this.window ? Math.ceil(usual) : 1;
  }

  /** The heat map, by the time being forecast: {x, lags, z}, with z[lag][column]. */
  heat(from, until, pixels) {
    const { step, window } = this;
    const start = this.first + Math.floor((from - this.first) / step) * step - step / 2;
    const size =
      step *
      Math.max(
        Math.ceil((until - start) / step / Math.min(pixels, MOST_COLUMNS)),
        this.spacing(from, until),
      );
    const columns = Math.max(Math.ceil((until - start) / size), 2);
    const stride = Math.ceil(window / MOST_LAGS);
    const lags = Array.from({ length: Math.ceil(window / stride) }, (_, i) => i * stride);
    const z = lags.map(() => new Array(columns).fill(null));
    for (let column = 0; column < columns; column++) {
      const [first, end] = [column, column + 1].map((edge) => this.row(start + edge * size - step));
      const rows = [];
      for (let row = first; row < end; row++) if (known(this.cos_loading[row])) rows.push(row);
      const every = Math.ceil(rows.length / AVERAGED);
      const found = rows
        .filter((_, i) => i % every === 0)
        .map((row) => this.correlation(row))
        .filter(Boolean);
      if (!found.length) continue;
      lags.forEach((lag, i) => {
        z[i][column] = found.reduce((total, r) => total + r[window - 1 - lag], 0) / found.length;
      });
    }
    return {
      x: Array.from({ length: columns }, (_, i) => stamp(start + (i + 0.5) * size)),
      lags,
      z,
    };
  }

  /** Each sample beside what had been forecast for its own time. Null breaks the lines at a gap. */
  points(from, until) {
    const { time, step } = this;
    const arrived = new Map(this.late.map(([slot, value]) => [slot, value]));
    const points = [];
    const add = (at, actual, before, usual = NaN) => {
      const [forecast, lower, upper] = [this.forecast, this.lower, this.upper].map(
        (c) => c[before] ?? NaN,
      );
      points.push({ time: at, actual, usual, forecast, lower, upper, error: actual - forecast });
    };
    const end = Math.min(this.row(until) + 1, this.length);
    for (let row = Math.max(this.row(from) - 1, 0); row < end; row++) {
      const next = time[row] + step;
      add(
        time[row],
        this.observed[row],
        time[row - 1] === time[row] - step ? row - 1 : -1,
        this.usual[row],
      );
      if (time[row + 1] === next) continue;
      add(next, arrived.get(next) ?? NaN, row);
      let slot = next + step;
      for (
        let lag = 1;
        arrived.size && lag < this.window && slot < time[row + 1];
        lag++, slot += step
      ) {
        add(slot, arrived.get(slot) ?? NaN, -1);
      }
      if (slot < time[row + 1]) add(slot, NaN, -1);
    }
    return points;
  }
}

/**
 * At most two points a pixel: those with its lowest and highest sample, so that no spike or outage
 * is lost. A pixel with no sample at all keeps its gap.
 */
export function thinned(points, from, until, pixels) {
  if (points.length <= 2 * pixels) return points;
  const kept = [];
  const pixel = (point) => Math.floor(((point.time - from) / (until - from)) * pixels);
  for (let start = 0, end = 0; start < points.length; start = end) {
    let [low, high] = [null, null];
    for (; end < points.length && pixel(points[end]) === pixel(points[start]); end++) {
      const point = points[end];
      if (!known(point.actual)) continue;
      if (!low || point.actual < low.actual) low = point;
      if (!high || point.actual > high.actual) high = point;
    }
    const last = points[end - 1];
    const broken =
      !known(last.actual) && (end === points.length || pixel(points[end]) > pixel(last) + 1);
    kept.push(
      ...[...new Set([low, high, (broken || !low) && last])]
        .filter(Boolean)
        .sort((a, b) => a.time - b.time),
    );
  }
  return kept;
}
