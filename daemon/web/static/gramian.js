// The Gramian Angular Field's arithmetic. analyzer/explain/correlation.py derives it.
// It is done again here, since a heat map is 300 numbers a step and its loadings are two.

import { extremes, mean } from "./numbers.js";

/** The window scaled to c in [-1, 1], and s = sqrt(1 - c²). Null for a flat window. */
function angles(window) {
  const [low, high] = extremes(window);
  if (!(high > low)) return null;
  const cos = new Float64Array(window.length);
  const sin = new Float64Array(window.length);
  for (let i = 0; i < window.length; i++) {
    const above = (window[i] - low) / (high - low);
    cos[i] = 2 * above - 1;
    sin[i] = 2 * Math.sqrt(above * (1 - above));
  }
  return { cos, sin };
}

/** R for each sample of the window, from the forecast's two loadings. Null for a flat window. */
export function redraw(window, cosLoading, sinLoading) {
  const found = angles(window);
  if (!found) return null;
  const { cos, sin } = found;
  const [cosMean, sinMean] = [mean(cos), mean(sin)];
  let [cc, cs, ss] = [0, 0, 0];
  for (let i = 0; i < cos.length; i++) {
    cc += (cos[i] - cosMean) ** 2;
    cs += (cos[i] - cosMean) * (sin[i] - sinMean);
    ss += (sin[i] - sinMean) ** 2;
  }
  return cos.map((c, i) => {
    const s = sin[i];
    const r =
      (c * cosLoading - s * sinLoading) / Math.sqrt(c * c * cc - 2 * c * s * cs + s * s * ss);
    return Math.max(-1, Math.min(1, r));
  });
}

const LARGEST_SIDE = 512; // cells, as in field.py

/** The whole field, oldest sample first. Null for a flat window. */
export function field(window) {
  const side = Math.min(window.length, LARGEST_SIDE);
  const bound = (i) => Math.floor((i * window.length) / side);
  const means = Array.from({ length: side }, (_, i) => mean(window.slice(bound(i), bound(i + 1))));
  const found = angles(means);
  if (!found) return null;
  const { cos, sin } = found;
  return means.map((_, i) => means.map((_, j) => cos[i] * cos[j] - sin[i] * sin[j]));
}
