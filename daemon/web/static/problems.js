// What the views know of problems: their names and their table.

import { el, table } from "./dom.js";
import { count, duration, when } from "./format.js";
import { began, isOpen, lasted, outcome, severityBadge } from "./incidents.js";
import { link } from "./links.js";

const NAMED_KPIS = 3;

/** How its summary begins, such as "Outage in hub H7", so that the page and a ticket agree. */
export const problemName = ({ summary }) => summary.split(/ since \d{4}-/)[0];

export const stationsOf = ({ stations, of }) =>
  of > 1 ? `${count(stations)} of ${count(of)}` : count(stations);

export function kpisOf({ kpis }) {
  const more = kpis.length - NAMED_KPIS;
  return more > 1 ? `${kpis.slice(0, NAMED_KPIS).join(", ")} and ${more} more` : kpis.join(", ");
}

export function problemTable(problems, now) {
  const name = (problem) => [
    el(`i.dot.narrow-only.${problem.severity}`, { title: problem.severity }),
    link({ problem: problem.id }, problemName(problem)),
    el("span.aside.narrow-only", `${when(began(problem))} · ${outcome(problem)}`),
    isOpen(problem) && el("span.aside.summary", problem.summary.replace(/^.*? UTC: /, "")),
  ];
  return table(
    [
      { title: "Severity", classes: "wide", cell: severityBadge },
      { title: "Problem", classes: "name", cell: name },
      { title: "Stations", classes: "number", cell: stationsOf },
      { title: "KPIs", classes: "kpi.kpis.wider", cell: kpisOf },
      { title: "Began (UTC)", classes: "time.wide", cell: (problem) => when(began(problem)) },
      { title: "Lasted", classes: "number.wide", cell: (one) => duration(lasted(one, now)) },
      {
        title: "State",
        classes: "outcome.wide",
        cell: (problem) => el(isOpen(problem) ? "strong" : "span", outcome(problem)),
      },
    ],
    problems,
  );
}
