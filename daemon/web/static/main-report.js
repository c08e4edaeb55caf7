// A replay's report: the live page's views, fed by the parts of the file itself.

import { count, date, plural } from "./format.js";
import { isOpen } from "./incidents.js";
import { sum } from "./numbers.js";
import { jsonPart, timelinePart } from "./parts.js";
import { refusal, start } from "./router.js";

const [index, stories, columns] = await Promise.all(["index", "incidents", "fleet"].map(jsonPart));
const incidents = stories.map((story) => story.incident);
const rows = columns.station.map((_, place) => ({
  place,
  ...Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[place]])),
}));

const begun = {};
for (const [, severity, number] of index.onsets.counts)
  begun[severity] = (begun[severity] ?? 0) + number;

const of = (station, kpi) => (other) => other.station === station && other.kpi === kpi;
const charted = index.charted.map(([station, kpi, part, whole]) => ({ station, kpi, part, whole }));
const matching = (list, q = "", text) =>
  q
    .toLowerCase()
    .split(/\s+/)
    .reduce((kept, word) => kept.filter((item) => text(item).toLowerCase().includes(word)), list);
const page = (list, limit) => ({ total: list.length, rows: list.slice(0, limit) });

function leftOut() {
  const total = sum(Object.values(begun));
  const whole = charted.filter((series) => series.whole).length;
  const explained = document.querySelectorAll("script[id^=part-evidence]").length;
  const cuts = [
    total > incidents.length &&
      `lists the worst ${count(incidents.length)} of ${count(total)} incidents`,
    explained < index.evidenced && `explains ${count(explained)} of ${count(total)} incidents`,
    rows.length < index.series &&
      `lists the worst ${count(rows.length)} of ${count(index.series)} series`,
    whole < index.recorded &&
      `charts ${count(charted.length)} of ${plural(index.recorded, "series", "series")}${whole < charted.length ? ` (${count(charted.length - whole)} only in part)` : ""}`,
  ].filter(Boolean);
  const rejected = Object.entries(index.rejected).filter(([, number]) => number);
  return [
    cuts.length > 0 &&
      `To stay small, this report ${new Intl.ListFormat("en-GB").format(cuts)}. The files beside it have every forecast and event.`,
    rejected.length > 0 &&
      `Values not used: ${rejected.map(([reason, number]) => `${count(number)} ${reason.replaceAll("_", " ")}`).join(", ")}.`,
  ].filter(Boolean);
}

start({
  name: "gafcast report",
  live: false,
  tabs: ["incidents", "fleet"],
  searched: "station or KPI",
  withoutTimeline: "This report had no room for the series' chart at this time.",
  withoutEvidence:
    "This report has no explanation of this incident. “gafcast explain” gives one for any time.",
  caption: ({ first, newest }) =>
    first === null ? "No samples" : `${date(first)} to ${date(newest)} UTC`,

  status: async () => ({ ...index, begun, notices: leftOut() }),
  async fleet({ q, sort = "worst", limit }) {
    const found = matching(rows, q, (row) => `${row.station} ${row.kpi}`);
    const byName = (a, b) => a.station.localeCompare(b.station) || a.kpi.localeCompare(b.kpi);
    const byFigure = (a, b) => (b[sort] ?? -Infinity) - (a[sort] ?? -Infinity) || 0;
    return page(
      sort === "worst" ? found : found.toSorted(sort === "station" ? byName : byFigure),
      limit,
    );
  },
  async events({ q, state, kind, severity, limit }) {
    const wanted = (event) =>
      (!state || (state === "open") === isOpen(event)) &&
      (!kind || event.kind === kind) &&
      (!severity || event.severity === severity);
    return page(
      matching(
        incidents.filter(wanted),
        q,
        (event) => `${event.station} ${event.kpi} ${event.kind} ${event.id}`,
      ),
      limit,
    );
  },
  async event(id) {
    const story = stories.find(({ incident }) => incident.id === id);
    if (!story) throw refusal("This report does not list that incident.", true);
    return { ...story, explanation: await jsonPart(`evidence-${id}`) };
  },
  async series(station, kpi) {
    const own = rows.filter((row) => row.station === station);
    const latest = own.find((row) => !kpi || row.kpi === kpi);
    if (!latest) throw refusal("This report does not list that series.", true);
    const chart = charted.find(of(station, latest.kpi));
    const lack = chart
      ? !chart.whole && "only part of this series"
      : latest.status !== "empty" && "no chart of this series";
    return {
      latest,
      kpis: own.map((row) => row.kpi).sort(),
      notice:
        lack &&
        `This report had room for ${lack}. A replay of fewer series, or with --from and --until, shows more.`,
      timeline: chart && (await timelinePart(chart.part)),
      incidents: incidents.filter(of(station, latest.kpi)),
      explanation: await jsonPart(`newest-${latest.place}`),
    };
  },
  highlights: () =>
    Promise.all(
      index.highlights.map(async ([station, kpi, part, whole]) => ({
        station,
        kpi,
        whole,
        timeline: await timelinePart(part),
        incidents: incidents.filter(of(station, kpi)),
      })),
    ),
});
