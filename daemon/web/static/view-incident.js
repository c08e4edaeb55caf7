// One incident: what happened, and why the model said what it did when it opened.

import { el, fill, tile } from "./dom.js";
import { evidenceOf } from "./evidence.js";
import { capital, change, figure, multiple, plural, spellerFor } from "./format.js";
import { labelsOf } from "./headline.js";
import { isOfFleet, kindName, measureOf } from "./incidents.js";
import { link } from "./links.js";
import { known } from "./numbers.js";
import { problemName, stationsOf } from "./problems.js";
import { badges, copyButton, timeTiles, unfollowedNotice, updatesCard } from "./told.js";

const DIAGNOSES = { unlearned: "a new kind of change", erratic: "noisy data, not the model" };

function figures({ incident, events }, now) {
  // The latest that is known of each: a recovery no longer names a cause.
  const told = events.flatMap((event) => Object.entries(event.details));
  const details = Object.fromEntries(told.filter(([, value]) => value !== null));
  const { diagnosis, steps_to_follow: steps, cause, error_ratio: errorRatio, score } = details;
  const { observed, size } = incident;
  const measure = measureOf(incident);
  const spell = spellerFor(observed, measure.norm);
  return [
    timeTiles(incident, events, now),
    known(observed) &&
      tile(
        capital(measure.name),
        spell(observed),
        known(measure.norm) && `${measure.against} ${spell(measure.norm)}`,
      ),
    known(size) && tile("Change", change(size), "against what is usual"),
    diagnosis && tile("Model's error", capital(diagnosis), DIAGNOSES[diagnosis]),
    known(steps) && tile("Forecast followed in", plural(steps, "step")),
    cause &&
      tile(
        "Likely cause",
        capital(cause),
        known(errorRatio) && `forecast error ${multiple(errorRatio)} the usual`,
      ),
    incident.kind === "drift" &&
      known(score) &&
      tile("Drift score", figure(score), "1 opens an incident"),
  ];
}

const partOf = (problem) =>
  link(
    { problem: problem.id },
    [
      `Part of a problem: ${problemName(problem)}${problem.of > 1 ? `, ${stationsOf(problem)} stations` : ""}.`,
      el("strong", "See it ›"),
    ],
    `.banner.${problem.severity}`,
  );

export async function incidentView(source, { event: id }, status) {
  const first = await source.event(id);
  const { station, kpi } = first.incident;
  const [head, lead, tiles] = [el("div.heading"), el("p.lead"), el("div.tiles.some")];
  const [notices, log] = [el("div.stack"), el("div")];
  const ofFleet = isOfFleet(first.incident);
  const evidence = ofFleet ? null : evidenceOf(source, first);

  async function show(found, now) {
    const { incident } = found;
    const [problems] = await Promise.all([
      source.problems({ incident: id, limit: 1 }),
      evidence?.show(incident, now),
    ]);
    const place = ofFleet
      ? "across the fleet"
      : ["at ", link({ station, kpi }, el("bdi", station))];
    const title = el("h1", `${kindName(incident.kind)} `, place, " ", el("span.kpi", kpi));
    fill(head, title, badges(incident, found.current), labelsOf(found), copyButton(incident));
    fill(lead, incident.summary);
    fill(notices, unfollowedNotice(found), problems.rows.map(partOf));
    fill(tiles, figures(found, now));
    fill(log, updatesCard("Events", found.events));
  }

  await show(first, status.newest);
  return {
    title: head.firstChild.textContent,
    tab: "incidents",
    body: [head, lead, notices, tiles, evidence?.charted, evidence?.explained, log],
    refresh: async ({ newest }) => show(await source.event(id), newest),
  };
}
