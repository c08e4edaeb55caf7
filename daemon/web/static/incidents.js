// The incident list, and above it in a report, the series that had the worst.

import { card, choice, el, empty, fill, table } from "./dom.js";
import { NONE, capital, change, duration, figure, known, when } from "./format.js";
import { glanceCard, onsetsCard } from "./glance.js";
import { here, href } from "./links.js";
import { headline, listing } from "./listing.js";
import { began, ended } from "./marks.js";

const KINDS = ["outage", "drop", "surge", "silent", "shift", "drift"];
export const FLEET = "*"; // the station of an incident about the whole fleet

export const outcome = (event) =>
  event.state === "close" ? capital(event.reason ?? "closed") : "Open";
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
    named && {
      title: "Station",
      classes: "name",
      cell: (event) => [name(event), el("span.narrow-only.aside", event.kpi)],
    },
    named && { title: "KPI", classes: "kpi.wide", cell: (event) => event.kpi },
    {
      title: "Began (UTC)",
      classes: "time",
      cell: (event) => [
        when(began(event)),
        el(
          event.state === "close" ? "span.narrow-only.aside" : "strong.narrow-only.aside",
          outcome(event),
        ),
      ],
    },
    {
      title: "Lasted",
      classes: named ? "number.wide" : "number",
      cell: (event) => duration(ended(event, now) - began(event)),
    },
    {
      title: "Change",
      classes: "number.wide",
      cell: (event) => (known(event.size) ? change(event.size) : NONE),
    },
    { title: "Observed", classes: "number.wider", cell: (event) => figure(event.observed) },
    { title: "Expected", classes: "number.wider", cell: (event) => figure(event.expected) },
    {
      title: "State",
      classes: "outcome.wide",
      cell: (event) => el(event.state === "close" ? "span" : "strong", outcome(event)),
    },
  ];
  return table(columns.filter(Boolean), events);
}

export async function incidentsView(source) {
  const top = el("div.stack");
  let now;
  const list = listing({
    hint: "Search station, KPI or id",
    nouns: ["incident"],
    load: ({ q, state, kind, severity, limit }) =>
      source.events({ q, state, kind, severity, limit }),
    show: (rows, { q, state, kind, severity }) =>
      rows.length
        ? incidentTable(rows, now)
        : empty(q || state || kind || severity ? "No incident matches." : "No incidents."),
  });
  const menu = (name, any, values) => {
    const option = (value) =>
      el("option", { value, selected: here()[name] === value ? "" : null }, capital(value));
    const onchange = ({ target }) => list.filter({ [name]: target.value });
    return el(
      "select",
      { "aria-label": capital(name), onchange },
      el("option", { value: "" }, any),
      values.map(option),
    );
  };
  const controls = el(
    "div.controls",
    choice(
      "State",
      [
        ["", "All"],
        ["open", "Open"],
        ["closed", "Closed"],
      ],
      here().state ?? "",
      (state) => list.filter({ state }),
    ),
    el(
      "div.controls",
      menu("severity", "Any severity", ["critical", "warning", "info"]),
      menu("kind", "Any kind", KINDS),
    ),
    list.search,
  );
  const refresh = (status) => ((now = status.newest), fill(top, headline(status)), list.refresh());
  const status = await source.status();
  await refresh(status);
  const strips = (await source.highlights?.()) ?? [];
  const glance = strips.length > 0 && glanceCard(strips, now);
  const onsets =
    status.onsets?.counts.length > 0 &&
    status.series > strips.length &&
    onsetsCard(status.onsets, status);
  return {
    title: "Incidents",
    tab: "incidents",
    body: [top, onsets, glance, card("Incidents", controls, list.body)],
    refresh,
  };
}
