// The incident list, and above it in a report, the series that had the worst.

import { chart, line, narrow, timeAxis, valueAxis, valueRange } from "./chart.js";
import { card, choice, el, empty, fill, table } from "./dom.js";
import { NONE, capital, change, duration, figure, known, stamp, when } from "./format.js";
import { go, here, href } from "./links.js";
import { headline, listing } from "./listing.js";
import { began, ended, marks } from "./marks.js";
import { thinned } from "./timeline.js";

const KINDS = ["outage", "drop", "surge", "silent", "shift", "drift"];
export const FLEET = "*"; // the station of an incident about the whole fleet

export const outcome = (event) => (event.state === "close" ? capital(event.reason ?? "closed") : "Open");
export const severityBadge = ({ severity }) => el(`span.badge.${severity}`, capital(severity));

export function incidentTable(events, now, { named = true } = {}) {
  const name = ({ station }) => (station === FLEET ? "Whole fleet" : station);
  const kind = (event) => [
    el(`i.dot.narrow-only.${event.severity}`, { title: event.severity }),
    el("a", { href: href({ event: event.id }), title: event.summary }, capital(event.kind)),
  ];
  const columns = [
    { title: "Severity", classes: "wide", cell: severityBadge },
    { title: "Incident", cell: kind },
    named && { title: "Station", classes: "name", cell: (event) => [name(event), el("span.narrow-only.aside", event.kpi)] },
    named && { title: "KPI", classes: "kpi.wide", cell: (event) => event.kpi },
    { title: "Began (UTC)", classes: "time", cell: (event) => when(began(event)) },
    { title: "Lasted", classes: named ? "number.wide" : "number", cell: (event) => duration(ended(event, now) - began(event)) },
    { title: "Change", classes: "number.wide", cell: (event) => (known(event.size) ? change(event.size) : NONE) },
    { title: "Observed", classes: "number.wider", cell: (event) => figure(event.observed) },
    { title: "Expected", classes: "number.wider", cell: (event) => figure(event.expected) },
    { title: "State", classes: "outcome.wide", cell: (event) => el(event.state === "close" ? "span" : "strong", outcome(event)) },
  ];
  return table(columns.filter(Boolean), events);
}

export async function incidentsView(source) {
  const top = el("div.stack");
  let now;
  const list = listing({
    hint: "Search station, KPI or id",
    nouns: ["incident"],
    load: ({ q, state, kind, severity, limit }) => source.events({ q, state, kind, severity, limit }),
    show: (rows, { q, state, kind, severity }) =>
      rows.length ? incidentTable(rows, now) : empty(q || state || kind || severity ? "No incident matches." : "No incidents."),
  });
  const menu = (name, any, values) => {
    const option = (value) => el("option", { value, selected: here()[name] === value ? "" : null }, capital(value));
    const onchange = ({ target }) => list.filter({ [name]: target.value });
    return el("select", { "aria-label": capital(name), onchange }, el("option", { value: "" }, any), values.map(option));
  };
  const controls = el(
    "div.controls",
    choice("State", [["", "All"], ["open", "Open"], ["closed", "Closed"]], here().state ?? "", (state) => list.filter({ state })),
    menu("severity", "Any severity", ["critical", "warning", "info"]),
    menu("kind", "Any kind", KINDS),
    list.search,
  );
  const refresh = (status) => ((now = status.newest), fill(top, headline(status)), list.refresh());
  await refresh(await source.status());
  const strips = (await source.highlights?.()) ?? [];
  const glance = strips.length > 0 && card("At a glance", el("span.hint", "Click a chart to zoom in"), strips.map((series) => strip(series, now)));
  return { title: "Incidents", tab: "incidents", body: [top, glance, card("Incidents", controls, list.body)], refresh };
}

function strip({ station, kpi, timeline, incidents }, now) {
  const build = (width) => {
    const margin = { l: narrow(width) ? 42 : 50, r: 8, t: 20, b: 22 };
    const [from, until, pixels] = [timeline.first, timeline.last, width - margin.l - margin.r];
    const points = thinned(timeline.points(from, until), from, until, pixels / 1.5);
    const actual = points.map((point) => (known(point.actual) ? point.actual : null));
    const grave = incidents.filter((event) => event.severity !== "info");
    const tickformatstops = [{ dtickrange: [null, 86_399_999], value: "%b %-d %H:%M" }, { dtickrange: [86_400_000, "M1"], value: "%b %-d" }];
    return {
      data: [line(points.map((point) => stamp(point.time)), actual, "strip", 0.9)],
      layout: {
        margin,
        ...marks(grave, { from, until, now, pixels, domain: [0, 1], labels: 5 }),
        xaxis: timeAxis({ range: [stamp(from), stamp(until)], fixedrange: true, nticks: Math.round(pixels / 90) + 1, tickformatstops }),
        yaxis: valueAxis("", [0, 1], { range: valueRange(actual), nticks: 4 }),
      },
    };
  };
  const node = chart("strip", `${station} ${kpi} over the whole replay`, build, { clickannotation: ({ annotation }) => go({ event: annotation.name }) });
  const onclick = ({ target }) => node.isConnected && !target.closest("a, .annotation") && go({ station, kpi });
  return el("div.glance", { onclick }, el("h3", el("a", { href: href({ station, kpi }) }, station), el("span", kpi)), node);
}
