// One incident: what happened, and why the model said what it did when it opened.

import { Span } from "./course.js";
import { card, el, fill, notice, table, tile } from "./dom.js";
import { explanationCards } from "./explanation.js";
import { NONE, capital, change, clock, date, duration, figure, known, when } from "./format.js";
import { FLEET, outcome, severityBadge } from "./incidents.js";
import { href } from "./links.js";
import { RANKS, began, ended } from "./marks.js";
import { courseCard, labelsOf } from "./station.js";

const [STEPS_BEFORE, STEPS_AFTER] = [160, 80]; // around it, at the least

const TITLES = { silent: "Silence", shift: "Correlation shift", drift: "Correlation drift" };
const DIAGNOSES = { unlearned: "a change it had not learned", erratic: "the data was erratic" };

function figures(events, now) {
  const [latest, peak] = [events.at(-1), gravest(events)];
  const { diagnosis, steps_to_follow: steps, trait, score } = Object.assign({}, ...events.map((event) => event.details));
  const lasted = duration(ended(latest, now) - began(latest));
  return [
    tile("Began", clock(began(latest)), `${date(began(latest))} UTC`),
    latest.state === "close" ? tile("Lasted", lasted, `until ${when(ended(latest))}`) : tile("Open for", lasted, `flagged ${when(Date.parse(events[0].time))}`),
    known(peak.observed) && tile("Observed", figure(peak.observed), known(peak.expected) && `${figure(peak.expected)} was expected`),
    known(peak.size) && tile("Change", change(peak.size), "against the level before"),
    diagnosis && tile("Model's error", capital(diagnosis), DIAGNOSES[diagnosis]),
    known(steps) && tile("Forecast followed in", `${steps} ${steps === 1 ? "step" : "steps"}`),
    trait && tile("What moved", capital(trait), known(score) && `score ${figure(score)}`),
  ];
}

/** The first event at the incident's highest severity. */
const gravest = (events) => events.reduce((peak, event) => (RANKS[event.severity] > RANKS[peak.severity] ? event : peak));

function story(events) {
  const columns = [
    { title: "Time (UTC)", classes: "time", cell: (event) => when(Date.parse(event.time)) },
    { title: "Event", classes: "wide", cell: (event) => ({ open: "Opened", update: "Changed" })[event.state] ?? outcome(event) },
    { title: "Severity", classes: "wide", cell: severityBadge },
    { title: "Summary", classes: "prose", cell: (event) => event.summary || NONE },
  ];
  return card("Events", el("code.hint", events[0].id), table(columns, events));
}

export async function incidentView(source, { event: id }) {
  let found = await source.event(id);
  const { station, kpi } = found.events[0];
  const [head, lead, tiles, course, log] = ["div.heading", "p.lead", "div.tiles.some", "div", "div"].map((spec) => el(spec));
  const subject = { chosen: id, noHeat: "No correlation is kept for this time" };
  let span, title;

  async function show(now) {
    const [latest, peak] = [found.events.at(-1), gravest(found.events)];
    const name = TITLES[peak.kind] ?? capital(peak.kind);
    const place = station === FLEET ? ["across the fleet"] : ["at ", el("a", { href: href({ station, kpi }) }, station)];
    title = el("h1", `${name} `, place, " ", el("span", kpi));
    fill(head, title, severityBadge(peak), el(latest.state === "close" ? "span.badge.plain" : "span.badge.open", outcome(latest)), labelsOf(found));
    fill(lead, peak.summary);
    fill(tiles, figures(found.events, now));
    fill(log, story(found.events));
    if (station === FLEET) return;

    const series = await source.series(station, kpi).catch((error) => (error.missing ? null : Promise.reject(error)));
    const timeline = series?.timeline;
    const leadIn = began(latest) - (timeline?.step ?? 0) * STEPS_AFTER;
    if (!timeline?.holds(leadIn, Date.parse(found.events[0].time)) || !timeline.forecast.slice(0, -1).some(known)) {
      if (!span) fill(course, notice(source.withoutCourse));
      return;
    }
    const incidents = [...series.incidents.filter((other) => other.id !== id), { ...latest, kind: peak.kind, severity: peak.severity }];
    Object.assign(subject, { timeline, incidents, now, limit: timeline.limit() });
    const around = ({ first, last, step }) => {
      const [start, end] = [began(latest), ended(incidents.at(-1), now)];
      const room = (steps) => Math.max(steps * step, ((end - start) * steps) / STEPS_BEFORE);
      return [Math.max(start - room(STEPS_BEFORE), first), Math.min(end + room(STEPS_AFTER), Math.max(last, end))];
    };
    if (span) span.renew(timeline, around);
    else fill(course, courseCard(subject, (span = new Span(timeline, around, "Incident"))));
  }

  await show((await source.status()).newest);
  const { explanation } = found;
  const explained =
    explanation &&
    explanationCards(
      explanation.attributions ? `Why this forecast for ${when(explanation.time)}, as the incident opened` : "The last window before it",
      explanation,
      source.field({ event: id }, explanation),
    );
  const missing = !explanation && station !== FLEET && notice(source.withoutEvidence);
  const refresh = async (status) => ((found = await source.event(id)), show(status.newest));
  return { title: title.textContent, tab: "incidents", body: [head, lead, tiles, course, explained, missing, log], refresh };
}
