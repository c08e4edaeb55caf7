// A problem that no one series shows: its stations' total, against what is usual for them.

import { chart, hovering, legend, line, narrow, timeAxis, valueAxis, valueRange } from "./chart.js";
import { card, el, notice } from "./dom.js";
import { count, figure, stamp } from "./format.js";
import { incidentBands } from "./incident-bands.js";
import { began, ended } from "./incidents.js";
import { labelFilter } from "./links.js";
import { known, sum } from "./numbers.js";
import { orNull } from "./refusal.js";
import { colour } from "./theme.js";

const MOST_SERIES = 24; // summed; each is a request, and more would show the same
const [STEPS_BEFORE, STEPS_AFTER] = [80, 40];

function figureOf(problem, timelines, now, width) {
  const { step } = timelines[0];
  const from = began(problem) - STEPS_BEFORE * step;
  const until = Math.min(ended(problem, now) + STEPS_AFTER * step, now);
  const points = timelines
    .flatMap((timeline) => timeline.points(from, until))
    .filter(({ actual, usual }) => known(actual) && known(usual));
  const slots = [...Map.groupBy(points, ({ time }) => Math.round(time / step) * step)];
  slots.sort(([a], [b]) => a - b);
  const x = slots.map(([time]) => stamp(time));
  const total = (name) => slots.map(([, own]) => sum(own.map((point) => point[name])));
  const [actual, usual] = [total("actual"), total("usual")];
  const said = actual.map((value, i) => `<b>${figure(value)}</b>, usually ${figure(usual[i])}`);
  const margin = { l: narrow(width) ? 42 : 66, r: narrow(width) ? 34 : 62, t: 4, b: 38 };
  const band = { from, until, now, pixels: width, domain: [0, 1], chosen: problem.id };
  return {
    data: [
      line(x, usual, "muted", 1, { line: { color: colour("muted"), width: 1, dash: "dot" } }),
      line(x, actual, "actual", 1.4, hovering(said)),
    ],
    layout: {
      margin,
      shapes: incidentBands([{ ...problem, kind: problem.kinds[0] }], band).shapes,
      xaxis: timeAxis({ fixedrange: true, nticks: Math.round(width / 100) + 1 }),
      yaxis: valueAxis("Total", [0, 1], { range: valueRange(actual, usual) }),
    },
  };
}

/** `scope` is the search that finds the problem's stations. */
export async function pooledCard(source, problem, scope, now) {
  const [kpi] = problem.kpis;
  const query = { q: `${scope} ${labelFilter("kpi", kpi)}`, sort: "station", limit: MOST_SERIES };
  const { rows, total } = await source.fleet(query);
  const found = await Promise.all(
    rows.map((row) => source.series(row.station, row.kpi).catch(orNull)),
  );
  const [start, end] = [began(problem), ended(problem, now)];
  const reaches = (timeline) =>
    timeline?.holds(start, end) && timeline.points(start, end).some(({ usual }) => known(usual));
  const timelines = found.map((series) => series?.timeline).filter(reaches);
  if (!timelines.length) return notice("No history of these stations reaches this problem.");
  const which = timelines.length < total ? `${timelines.length} of its` : "its";
  return card(
    `Total ${kpi} of ${which} ${count(total)} stations`,
    legend(["actual", "Actual"], ["baseline", "Usual"]),
    chart("pooled", "The stations' total", (width) => figureOf(problem, timelines, now, width)),
    el("p.reading", "No one series changed enough for an incident. Together, they did."),
  );
}
