// What the views know of incidents: their times, their badges and their table.

import { el, table } from "./dom.js";
import { NONE, capital, change, duration, figure, when } from "./format.js";
import { href } from "./links.js";
import { known } from "./numbers.js";

export const SEVERITIES = ["critical", "warning", "info"]; // worst first
export const FLEET = "*"; // the station of an incident about the whole fleet

export const isOpen = (event) => event.state !== "close";
export const began = (event) => Date.parse(event.since);
export const ended = (event, now) =>
  isOpen(event) ? Math.max(now, Date.parse(event.time)) : Date.parse(event.time);
export const lasted = (event, now) => ended(event, now) - began(event);

export const outcome = (event) => (isOpen(event) ? "Open" : capital(event.reason));
export const severityBadge = ({ severity }) => el(`span.badge.${severity}`, capital(severity));

/** Of a series: its worst open incident, or else its status. */
export function stateBadge({ incident, kind, severity, status }) {
  if (incident)
    return el(
      `a.badge.${severity}`,
      { href: href({ event: incident }), title: `Open ${severity} incident` },
      capital(kind),
    );
  return el(
    `span.state.${status}`,
    { ready: "Normal", warming: "Warming", empty: "No values" }[status],
  );
}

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
        el(`${isOpen(event) ? "strong" : "span"}.narrow-only.aside`, outcome(event)),
      ],
    },
    {
      title: "Lasted",
      classes: named ? "number.wide" : "number",
      cell: (event) => duration(lasted(event, now)),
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
      cell: (event) => el(isOpen(event) ? "strong" : "span", outcome(event)),
    },
  ];
  return table(columns.filter(Boolean), events);
}
