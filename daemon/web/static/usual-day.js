// What a series usually does at each hour of the day. A crowd that gathers over hours opens no
// incident, since the forecast keeps up with it; against its usual day it stands out.

import { DAY, HOUR } from "./format.js";
import { quantiles } from "./numbers.js";

const FEWEST_DAYS = 5; // under which one odd day would set what is usual
const FEWEST_SAMPLES = 4; // a period; a median of fewer is a spike, not a level
const SHORTEST = HOUR; // a briefer spell is one heavy user, and the engine's to judge
const LULL = 3 * HOUR; // busy periods this close are one spell
const FENCE = 1.5; // quartile ranges above the upper quartile: Tukey's rule for an outlier

/**
 * {periods, busy}, or null if the series is too short or coarse. Each half hour or hour has the
 * quartiles `lower` and `upper`. `busy` are the spells above the fence, the greatest excess first.
 */
export function usualDay({ first, last, step, time, observed }) {
  if (last - first < FEWEST_DAYS * DAY || step * FEWEST_SAMPLES > HOUR) return null;
  const period = step * FEWEST_SAMPLES > HOUR / 2 ? HOUR : HOUR / 2;
  const startOf = (row) => Math.floor(time[row] / period) * period;
  const byTimeOfDay = Map.groupBy(observed, (_, row) => startOf(row) % DAY);
  const quartiles = new Map(
    [...byTimeOfDay].map(([start, values]) => [start, quantiles(values, 0.25, 0.5, 0.75)]),
  );
  const [periods, busy] = [[], []];
  for (const [start, values] of Map.groupBy(observed, (_, row) => startOf(row))) {
    const [lower, usual, upper] = quartiles.get(start % DAY);
    const [level] = quantiles(values, 0.5);
    periods.push({ time: start + period / 2, lower, upper });
    if (values.length < FEWEST_SAMPLES || !(usual > 0 && level > upper + FENCE * (upper - lower)))
      continue;
    if (!(start - busy.at(-1)?.until <= LULL)) busy.push({ from: start, excess: 0, ratio: 0 });
    const spell = busy.at(-1);
    Object.assign(spell, {
      until: start + period,
      excess: spell.excess + level - usual,
      ratio: Math.max(spell.ratio, level / usual),
    });
  }
  const lasting = busy.filter(({ from, until }) => until - from >= SHORTEST);
  return { periods, busy: lasting.sort((a, b) => b.excess - a.excess) };
}
