// A replay's report: the live page's views, fed by the parts of the file itself.

import { count, date, plural } from "./format.js";
import { isOfFleet, isOpen } from "./incidents.js";
import { limitLinks } from "./links.js";
import { sum } from "./numbers.js";
import { jsonPart, timelinePart } from "./parts.js";
import { refusal } from "./refusal.js";
import { start } from "./router.js";
import { searched } from "./search.js";

const [index, problemRecords, incidentRecords, columns, inventory] = await Promise.all(
  ["index", "problems", "incidents", "fleet", "labels"].map(jsonPart),
);
const problems = problemRecords.map((record) => record.problem);
const incidents = incidentRecords.map((record) => record.incident);
const labels = new Map(Object.entries(inventory));
const rows = columns.station.map((station, place) => ({
  place,
  labels: labels.get(station) ?? {},
  ...Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[place]])),
}));
const charted = index.charted.map(([station, kpi, part, whole]) => ({ station, kpi, part, whole }));
const rowsByStation = Map.groupBy(rows, (row) => row.station);
const problemsById = new Map(problemRecords.map((record) => [record.problem.id, record]));
const incidentsById = new Map(incidentRecords.map((record) => [record.incident.id, record]));
const totals = {
  problems: sum(Object.values(index.problems)),
  incidents: sum(Object.values(index.begun)),
  series: index.series,
};

const of = (station, kpi) => (other) =>
  other.station === station && other.kpi === kpi && !isOfFleet(other);
const rowOf = (station, kpi) => rowsByStation.get(station)?.find((row) => !kpi || row.kpi === kpi);
const termsOf = (row, ...names) => [
  ...names.map((name) => [name, row[name]]),
  ...Object.entries(labels.get(row.station) ?? {}),
];
const problemTerms = ({ id, scope, labels: shared, kpis, kinds }) => [
  ["id", id],
  ...Object.entries({ ...shared, ...scope }),
  ...kpis.map((kpi) => ["kpi", kpi]),
  ...kinds.map((kind) => ["kind", kind]),
];

/** Whether a problem or an incident passes a list's filters. */
const passing = (query) => (one) =>
  (!query.state || (query.state === "open") === isOpen(one)) &&
  (!query.kind || (one.kinds ?? [one.kind]).includes(query.kind)) &&
  ["severity", "station", "kpi"].every((name) => !query[name] || one[name] === query[name]);

const cutOf = (listed, name, file) =>
  listed.length < totals[name] &&
  `This report has room for the worst ${count(listed.length)} of ${count(totals[name])} ${name}, so this list may lack some. ${file} has them all.`;

function page(list, { offset = 0, limit }, cut) {
  return { total: list.length, rows: list.slice(offset, offset + limit), cut };
}

function notices() {
  const whole = charted.filter((series) => series.whole).length;
  const explained = document.querySelectorAll("script[id^=part-evidence]").length;
  const inPart = whole < charted.length ? ` (${count(charted.length - whole)} only in part)` : "";
  const cuts = [
    explained < index.evidenced &&
      `explains ${count(explained)} of ${count(totals.incidents)} incidents`,
    whole < index.recorded &&
      `charts ${count(charted.length)} of ${plural(index.recorded, "series", "series")}${inPart}`,
  ].filter(Boolean);
  const rejected = Object.entries(index.rejected)
    .filter(([, number]) => number)
    .map(([reason, number]) => `${count(number)} ${reason.replaceAll("_", " ")}`);
  return [
    cuts.length > 0 &&
      `To stay small, this report ${cuts.join(" and ")}. The files beside it have every forecast and event.`,
    rejected.length > 0 && `Values not used: ${rejected.join(", ")}.`,
  ].filter(Boolean);
}

limitLinks(({ view, problem, event, station, kpi }) => {
  if (problem) return problemsById.has(problem);
  if (event) return incidentsById.has(event);
  return Boolean(view || !station || rowOf(station, kpi));
});

start({
  name: "gafcast report",
  live: false,
  deepestRow: Infinity,
  withoutTimeline: "This report had no room for the series' chart at this time.",
  withoutEvidence:
    "This report has no explanation of this incident. “gafcast explain” gives one for any time.",
  withoutShadow: "this report had no room for its chart.",
  health: () => ({
    caption:
      index.first === null ? "No samples" : `${date(index.first)} to ${date(index.newest)} UTC`,
  }),

  status: async () => ({ ...index, time: null, notices: notices() }),
  async problems(query) {
    const holds = ({ id }) =>
      !query.incident || problemsById.get(id).incidents.some((one) => one.id === query.incident);
    const found = searched(problems.filter(passing(query)).filter(holds), query.q, problemTerms);
    return page(found, query, cutOf(problems, "problems", "problems.jsonl"));
  },
  async problem(id, { offset = 0, limit }) {
    const record = problemsById.get(id);
    if (!record) throw refusal("This report does not list that problem.", true);
    const { incidents: listed, total } = record;
    return {
      ...record,
      total: listed.length,
      incidents: listed.slice(offset, offset + limit),
      cut:
        listed.length < total &&
        `This report has room for ${count(listed.length)} of its ${count(total)} incidents.`,
    };
  },
  async events(query) {
    const terms = (event) => termsOf(event, "station", "kpi", "kind", "id");
    const found = searched(incidents.filter(passing(query)), query.q, terms);
    return page(found, query, cutOf(incidents, "incidents", "events.jsonl"));
  },
  async event(id) {
    const record = incidentsById.get(id);
    if (!record) throw refusal("This report does not list that incident.", true);
    const explanation = await jsonPart(`evidence-${id}`);
    return { ...record, labels: labels.get(record.incident.station), explanation };
  },
  async fleet({ q, sort = "worst", state, ...query }) {
    const compare = (a, b) => (a > b) - (a < b); // as the live page does, whatever the language
    const byName = (a, b) => compare(a.station, b.station) || compare(a.kpi, b.kpi);
    const byFigure = (a, b) => (b[sort] ?? -Infinity) - (a[sort] ?? -Infinity) || 0;
    const kept = rows.filter((row) => !state || row.state === state);
    if (sort !== "worst") kept.sort(sort === "station" ? byName : byFigure);
    const found = searched(kept, q, (row) => termsOf(row, "station", "kpi"));
    return page(found, query, cutOf(rows, "series", "summary.json"));
  },
  async series(station, kpi) {
    const latest = rowOf(station, kpi);
    if (!latest) throw refusal("This report does not list that series.", true);
    const chart = charted.find(of(station, latest.kpi));
    const lack = chart
      ? !chart.whole && "only part of this series"
      : latest.status !== "empty" && "no chart of this series";
    const listed = incidents.filter(of(station, latest.kpi));
    const own = rowsByStation.get(station);
    return {
      latest,
      ...latest.outlook,
      labels: latest.labels,
      kpis: own.map((row) => row.kpi).sort(),
      severities: Object.fromEntries(own.map((row) => [row.kpi, row.severity])),
      notice:
        lack &&
        `This report had room for ${lack}. A replay of fewer series, or with --from and --until, shows more.`,
      timeline: chart && (await timelinePart(chart.part)),
      shadow_timeline: chart && index.shadow && (await timelinePart(`shadow-${chart.part}`)),
      incidents: listed,
      cut:
        listed.length < latest.begun &&
        `This report has room for ${count(listed.length)} of this series' ${plural(latest.begun, "incident")}. events.jsonl has them all.`,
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
