// Arithmetic on lists. A figure with no value is null or NaN, and is not `known`.

export const known = Number.isFinite;

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => sum(values) / values.length;

/** The least and greatest of the known numbers in some lists, or [0, 0] if there are none. */
export function extremes(...lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (!known(value)) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  return low <= high ? [low, high] : [0, 0];
}

/** Of the known values. Undefined if there are none. */
export function quantiles(values, ...levels) {
  const sorted = new Float64Array(values.filter(known)).sort();
  return levels.map((level) => sorted[Math.round(level * (sorted.length - 1))]);
}
