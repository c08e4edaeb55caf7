// What the views know of problems: their names and their table.

import { el, table } from "./dom.js";
import { capital, count, duration, when } from "./format.js";
import { began, isOpen, kindName, lasted, outcome, severityBadge } from "./incidents.js";
import { link } from "./links.js";

const NAMED_KPIS = 3;

/** Such as "Outage at hub H7". */
export function problemName({ kinds, scope }) {
  const [[label, value] = []] = Object.entries(scope);
  const place = label === "station" ? value : `${label?.replaceAll("_", " ")} ${value}`;
  const what = kinds.length ? kindName(kinds[0]) : capital("change");
  return label ? `${what} at ${place}` : `${what} across the network`;
}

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
    isOpen(problem) && el("span.aside.summary", problem.summary),
  ];
  return table(
    [
      { title: "Severity", classes: "wide", cell: severityBadge },
      { title: "Problem", classes: "name", cell: name },
      { title: "Stations", classes: "number", cell: stationsOf },
      { title: "KPIs", classes: "kpi.wider", cell: kpisOf },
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
