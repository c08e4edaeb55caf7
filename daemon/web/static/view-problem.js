// One problem: where it is, how it spread, one of its incidents explained, and all the others.

import { chart, hovering, line, narrow, sweep, timeAxis, valueAxis } from "./chart.js";
import { card, el, fill, table, tile } from "./dom.js";
import { evidenceOf } from "./evidence.js";
import { MINUTE, capital, count, duration, plural, stamp, when } from "./format.js";
import { labelsOf } from "./headline.js";
import { began, ended, severityBadge } from "./incidents.js";
import { labelFilter, link } from "./links.js";
import { listing } from "./listing.js";
import { pooledCard } from "./pooled.js";
import { kpisOf, problemName, stationsOf } from "./problems.js";
import { orNull } from "./refusal.js";
import { colour } from "./theme.js";
import { badges, copyButton, timeTiles, unfollowedNotice, updatesCard } from "./told.js";

const ROWS = 20; // incidents on a page
const LEAST_MARGIN = 15 * MINUTE; // of the chart, before the problem begins

/** Where its series are: a station's own view, or the fleet table filtered to its scope. */
function placeOf({ scope }) {
  if (scope.station) return { station: scope.station };
  return {
    view: "fleet",
    q: Object.entries(scope)
      .map((pair) => labelFilter(...pair))
      .join(" "),
  };
}

const mergedBanner = ({ merged_into: problem }) =>
  problem &&
  link(
    { problem },
    ["This turned out to be part of a wider problem.", el("strong", "See it ›")],
    ".banner.plain",
  );

function figures({ problem, updates }, now) {
  const { incident_count: incidents, kinds, kpis, of } = problem;
  return [
    timeTiles(problem, updates, now),
    tile(
      "Stations",
      stationsOf(problem),
      link(placeOf(problem), of > 1 ? "See them all ›" : "See it ›"),
    ),
    tile("KPIs", count(kpis.length), kpisOf(problem)),
    tile("Incidents", count(incidents), incidents ? kinds.join(", ") : "seen only when pooled"),
  ];
}

function spreadFigure({ problem, affected }, now, width) {
  const [start, end] = [began(problem), ended(problem, now)];
  const room = Math.max(0.1 * (end - start), LEAST_MARGIN);
  const last = Math.min(end + room, Math.max(now, end));
  const times = [start - room, ...affected.time, last];
  const stations = [0, ...affected.stations, affected.stations.at(-1)];
  const mark = `${problem.severity}-mark`;
  const most = Math.max(...stations, 1);
  const steps = line(times.map(stamp), stations, mark, 1.6, {
    line: { color: colour(mark), width: 1.6, shape: "hv" },
    fill: "tozeroy",
    fillcolor: `${colour(mark)}30`,
    ...hovering(stations.map((number) => plural(number, "station"))),
  });
  return {
    data: [steps],
    layout: {
      margin: { l: narrow(width) ? 42 : 66, r: narrow(width) ? 34 : 62, t: 4, b: 38 },
      xaxis: timeAxis({ fixedrange: true, nticks: Math.round(width / 100) + 1 }),
      yaxis: valueAxis("", [0, 1], { range: [0, 1.1 * most], nticks: Math.min(most + 1, 4) }),
    },
  };
}

function incidentsTable(incidents, now) {
  const kind = ({ id, kind: name, severity, effect }) => [
    el(`i.dot.narrow-only.${severity}`, { title: severity }),
    link({ event: id }, capital(name)),
    effect && el("span.hint", { title: "The problem explains it" }, " an effect"),
  ];
  const station = ({ station: name, kpi }) => [
    name ? link({ station: name, kpi }, name, ".plain-link") : el("em", "Whole fleet"),
    el("span.narrow-only.aside", kpi),
  ];
  return table(
    [
      { title: "Severity", classes: "wide", cell: severityBadge },
      { title: "Incident", cell: kind },
      { title: "Station", classes: "name", cell: station },
      { title: "KPI", classes: "kpi.wide", cell: ({ kpi }) => kpi },
      { title: "Began (UTC)", classes: "time.wide", cell: ({ since }) => when(since) },
      {
        title: "Lasted",
        classes: "number.wide",
        cell: ({ since, until }) => duration((until ?? now) - since),
      },
      {
        title: "State",
        classes: "outcome",
        cell: ({ until }) => (until === null ? el("strong", "Open") : el("span", "Closed")),
      },
    ],
    incidents,
  );
}

export async function problemView(source, { problem: id }, status) {
  const [head, lead, tiles] = [el("div.heading"), el("p.lead"), el("div.tiles.some")];
  const [notices, pooled, listed, log] = [el("div.stack"), el("div"), el("div"), el("div")];
  let found, pooledUntil;
  const list = listing(source, {
    nouns: ["incident"],
    size: ROWS,
    async load({ offset, limit }) {
      found = await source.problem(id, { offset, limit });
      return { total: found.total, rows: found.incidents, cut: found.cut };
    },
    show: (rows) => incidentsTable(rows, status.newest),
  });
  await list.refresh();

  const spread =
    found.problem.stations > 1 &&
    found.affected.time.length > 0 &&
    chart("spread", "Stations affected over time", (width) =>
      spreadFigure(found, status.newest, width),
    );
  const exampleId = found.example;
  const askExample = async () => exampleId && source.event(exampleId).catch(orNull);
  const example = await askExample();
  const { station, kpi } = example?.incident ?? {};
  const evidence =
    example &&
    evidenceOf(source, example, [
      found.problem.incident_count > 1 && "One of its series: ",
      link({ station, kpi }, el("bdi", station)),
      ` ${kpi}`,
    ]);

  async function show(latestExample) {
    const { problem, updates, worker } = found;
    const labels = labelsOf({ labels: problem.labels, worker });
    fill(
      head,
      el("h1", problemName(problem)),
      badges(problem, found.current),
      labels,
      copyButton(problem),
    );
    fill(lead, problem.summary);
    fill(notices, unfollowedNotice(found), mergedBanner(problem));
    fill(tiles, figures(found, status.newest));
    fill(log, updatesCard("Updates", updates));
    if (found.total > 0 && !listed.firstChild) fill(listed, card("Incidents", null, list.body));
    spread?.draw?.();
    if (!exampleId && !problem.scope.station && pooledUntil !== ended(problem, status.newest)) {
      pooledUntil = ended(problem, status.newest);
      fill(pooled, await pooledCard(source, problem, placeOf(problem).q, status.newest));
      sweep();
    }
    if (latestExample) await evidence?.show(latestExample.incident, status.newest);
  }

  await show(example);
  return {
    title: problemName(found.problem),
    tab: "problems",
    body: [
      [head, lead, notices, tiles],
      spread && card("Stations affected", null, spread),
      [pooled, evidence?.charted, evidence?.explained],
      [listed, log],
    ],
    async refresh(latest) {
      status = latest;
      await list.refresh();
      await show(await askExample());
    },
  };
}
