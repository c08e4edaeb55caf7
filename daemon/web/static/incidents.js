// What the views know of incidents: their times, their badges and their table.

import { el, table } from "./dom.js";
import { NONE, capital, change, duration, spellerFor, when } from "./format.js";
import { link } from "./links.js";
import { known } from "./numbers.js";

export const SEVERITIES = ["critical", "warning", "info"]; // worst first

const KIND_NAMES = {
  silent: "Silence",
  shift: "Correlation shift",
  drift: "Correlation drift",
  limit: "Limit crossed",
  clock: "Clock change",
};

export const kindName = (kind) => KIND_NAMES[kind] ?? capital(kind);
export const isOfFleet = (event) => event.details?.scope === "fleet";

/** What an event's `observed` is, which is not always the KPI, and what it is held against. */
export function measureOf({ kind, expected, details = {} }) {
  const name = { drift: details.trait ?? "correlation", shift: "correlation shift" }[kind];
  const [against, norm] = kind === "limit" ? ["limit", details.limit] : ["usually", expected];
  return { name: name ?? "observed", ofKpi: !name, against, norm };
}

export const isOpen = (event) => event.state !== "close";
export const began = (event) => Date.parse(event.since);
export const ended = (event, now) =>
  isOpen(event) ? Math.max(now, Date.parse(event.time)) : Date.parse(event.time);
export const lasted = (event, now) => ended(event, now) - began(event);

export const outcome = (event) => (isOpen(event) ? "Open" : capital(event.reason));
export const severityBadge = ({ severity }) => el(`span.badge.${severity}`, capital(severity));

function seen(event) {
  const [{ observed }, { name, ofKpi, against, norm }] = [event, measureOf(event)];
  if (!known(observed)) return NONE;
  const spell = spellerFor(observed, norm);
  return [
    !ofKpi && `${name.replaceAll("_", " ")} `,
    spell(observed),
    known(norm) && el("span.muted", `, ${against} ${spell(norm)}`),
  ];
}

export function incidentTable(events, now, { named = true } = {}) {
  const name = (event) => (isOfFleet(event) ? el("em", "Whole fleet") : event.station);
  const kind = (event) => [
    el(`i.dot.narrow-only.${event.severity}`, { title: event.severity }),
    link({ event: event.id }, capital(event.kind), "", { title: event.summary }),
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
    { title: "Seen", classes: "seen.wider", cell: seen },
    {
      title: "State",
      classes: "outcome.wide",
      cell: (event) => el(isOpen(event) ? "strong" : "span", outcome(event)),
    },
  ];
  return table(columns.filter(Boolean), events);
}
