// One incident: what happened, and why the model said what it did when it opened.

import { card, el, fill, notice, table, tile } from "./dom.js";
import { NO_FORECAST, explanationCards } from "./explanation.js";
import { NONE, capital, change, clock, date, duration, figure, plural, when } from "./format.js";
import { labelsOf } from "./headline.js";
import { FLEET, began, ended, isOpen, lasted, outcome, severityBadge } from "./incidents.js";
import { href } from "./links.js";
import { known } from "./numbers.js";
import { Span } from "./span.js";
import { timelineCard, timelineChart } from "./timeline-chart.js";

const [STEPS_BEFORE, STEPS_AFTER] = [160, 80]; // around it, at the least

const TITLES = { silent: "Silence", shift: "Correlation shift", drift: "Correlation drift" };
const DIAGNOSES = { unlearned: "a new kind of change", erratic: "noisy data, not the model" };

function figures({ incident, events }, now) {
  const {
    diagnosis,
    steps_to_follow: steps,
    trait,
    score,
  } = Object.assign({}, ...events.map((event) => event.details));
  const length = duration(lasted(incident, now));
  return [
    tile("Began", clock(began(incident)), `${date(began(incident))} UTC`),
    isOpen(incident)
      ? tile("Open for", length, `flagged ${when(Date.parse(events[0].time))}`)
      : tile("Lasted", length, `until ${when(ended(incident))}`),
    known(incident.observed) &&
      tile(
        "Observed",
        figure(incident.observed),
        known(incident.expected) && `${figure(incident.expected)} was expected`,
      ),
    known(incident.size) && tile("Change", change(incident.size), "against the level before"),
    diagnosis && tile("Model's error", capital(diagnosis), DIAGNOSES[diagnosis]),
    known(steps) && tile("Forecast followed in", plural(steps, "step")),
    trait && tile("What moved", capital(trait), known(score) && `score ${figure(score)}`),
  ];
}

function story(events) {
  const columns = [
    { title: "Time (UTC)", classes: "time", cell: (event) => when(Date.parse(event.time)) },
    {
      title: "Event",
      classes: "wide",
      cell: (event) => ({ open: "Opened", update: "Changed" })[event.state] ?? outcome(event),
    },
    { title: "Severity", classes: "wide", cell: severityBadge },
    { title: "Summary", classes: "prose", cell: (event) => event.summary || NONE },
  ];
  return card("Events", el("code.hint", events[0].id), table(columns, events));
}

export async function incidentView(source, { event: id }) {
  let found = await source.event(id);
  const { station, kpi } = found.incident;
  const [head, lead, tiles] = [el("div.heading"), el("p.lead"), el("div.tiles.some")];
  const [charted, log] = [el("div"), el("div")];
  const subject = { chosen: id };
  let span, title;

  async function show(now) {
    const { incident } = found;
    const name = TITLES[incident.kind] ?? capital(incident.kind);
    const place =
      station === FLEET
        ? ["across the fleet"]
        : ["at ", el("a", { href: href({ station, kpi }) }, station)];
    title = el("h1", `${name} `, place, " ", el("span", kpi));
    fill(
      head,
      title,
      severityBadge(incident),
      el(isOpen(incident) ? "span.badge.open" : "span.badge.plain", outcome(incident)),
      labelsOf(found),
    );
    fill(lead, incident.summary);
    fill(tiles, figures(found, now));
    fill(log, story(found.events));
    if (station === FLEET) return;

    const series = await source
      .series(station, kpi)
      .catch((error) => (error.missing ? null : Promise.reject(error)));
    const timeline = series?.timeline;
    const leadIn = began(incident) - (timeline?.step ?? 0) * STEPS_AFTER;
    if (
      !timeline?.holds(leadIn, Date.parse(found.events[0].time)) ||
      !timeline.forecast.slice(0, -1).some(known)
    ) {
      if (!span) fill(charted, notice(source.withoutTimeline));
      return;
    }
    const incidents = [...series.incidents.filter((other) => other.id !== id), incident];
    Object.assign(subject, { timeline, incidents, now, limit: timeline.limit() });
    const around = ({ first, last, step }) => {
      const [start, end] = [began(incident), ended(incident, now)];
      const room = (steps) => Math.max(steps * step, ((end - start) * steps) / STEPS_BEFORE);
      return [
        Math.max(start - room(STEPS_BEFORE), first),
        Math.min(end + room(STEPS_AFTER), Math.max(last, end)),
      ];
    };
    if (span) return span.renew(timeline, around);
    span = new Span(timeline, around, { homeName: "Incident" });
    fill(charted, timelineCard(span, timelineChart(subject, span)));
  }

  await show((await source.status()).newest);
  const { explanation } = found;
  const explained =
    explanation &&
    explanationCards(
      explanation.attributions
        ? `Why this forecast for ${when(explanation.time)}, as the incident opened`
        : "The last window before it",
      explanation,
    );
  const missing =
    !explanation &&
    station !== FLEET &&
    notice(found.incident.kind === "silent" ? NO_FORECAST : source.withoutEvidence);
  async function refresh(status) {
    found = await source.event(id);
    await show(status.newest);
  }
  return {
    title: title.textContent,
    tab: "incidents",
    body: [head, lead, tiles, charted, explained, missing, log],
    refresh,
  };
}
