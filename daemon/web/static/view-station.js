// One series: its figures, its timeline, its incidents, and its newest forecast explained.

import { sweep } from "./chart.js";
import { card, dropDown, el, empty, fill, notice, tile } from "./dom.js";
import { explanationCards } from "./explanation.js";
import { DAY, capital, clock, count, date, fixed, plural, spellerFor, when } from "./format.js";
import { accuracyTiles, labelsOf } from "./headline.js";
import { incidentTable, isOpen } from "./incidents.js";
import { go, href, link } from "./links.js";
import { known } from "./numbers.js";
import { aheadCard, chanceTile } from "./outlook.js";
import { Span, lastDay, spanHere, whole } from "./span.js";
import { ageOf, stateBadge } from "./states.js";
import { timelineCard, timelineChart } from "./timeline-chart.js";

const MOST_LISTED = 12; // incidents; the list has the rest
const KPI_KINDS = {
  volume: "An amount, such as traffic or users",
  counter: "A running total; the figures here are its increases",
  success: "A share that is bad when it falls",
  failure: "A share or count that is bad when it rises",
  load: "A share that is bad when it is full",
};
const MOST_TABS = 8; // KPIs; a station with more gets a menu

// Each KPI's tab keeps the span, so it follows the address.
addEventListener("amended", () => document.querySelector("nav.kpis")?.renew());

function whyNoHeat({ latest, timeline, history }) {
  if (latest.status === "warming")
    return `Warming: ${count(latest.filled)} of ${count(timeline.window)} samples`;
  if (latest.strength == null) return "A flat window has no correlation";
  if (history && !timeline.explained.length) return "Fills in as samples arrive";
}

function figures(series, now) {
  const { latest } = series;
  const { observed, usual, forecast, lower, upper, score, time, step } = latest;
  const spell = spellerFor(observed, usual, lower, upper);
  const age = ageOf(latest, now);
  const moment = (at) => (step >= DAY ? date : age ? when : clock)(at);
  return [
    tile(
      known(time) ? `${age ? "Last value" : "Latest"}, at ${moment(time)}` : "Latest",
      spell(observed),
      known(usual) && [
        `${spell(usual)} is usual`,
        known(score) && ` · score\u00a0${fixed(score, 1)}`,
      ],
      age && "quiet",
    ),
    tile(
      known(time) ? `Forecast for ${moment(time + step)}` : "Forecast",
      spell(forecast),
      known(forecast) && `${spell(lower)} to ${spell(upper)}`,
      age && "quiet",
    ),
    chanceTile(series),
    accuracyTiles(latest),
    tile(
      "Correlation strength",
      fixed(latest.strength),
      known(latest.focus) && `rests on ${fixed(latest.focus, 1)} samples`,
    ),
    tile(
      "Drift score",
      fixed(latest.drift),
      known(latest.drift) ? "1 opens an incident" : "no baseline yet",
    ),
  ];
}

const kindTag = ({ kpi_kind: kind }) =>
  kind &&
  el("span.tag", { title: `${KPI_KINDS[kind]}. --kind changes it.` }, el("span", "read as"), kind);

function kpiChooser({ latest: { station, kpi: chosen }, kpis, severities }) {
  const placeOf = (kpi) => ({ station, kpi, ...spanHere() });
  const severityOf = (kpi) => Object.hasOwn(severities, kpi) && severities[kpi];
  if (kpis.length > MOST_TABS) {
    const name = (kpi) => [kpi, severityOf(kpi) ? `${kpi} (${severityOf(kpi)})` : kpi];
    return el(
      "nav",
      dropDown("KPI", kpis.map(name), chosen, (kpi) => go(placeOf(kpi))),
    );
  }
  const tab = (kpi) =>
    el(
      "a",
      { href: href(placeOf(kpi)), "aria-current": kpi === chosen ? "page" : null },
      severityOf(kpi) && el(`i.dot.${severityOf(kpi)}`, { title: capital(severityOf(kpi)) }),
      kpi,
    );
  const tabs = el("nav.choice.kpis", { "aria-label": "KPI" });
  tabs.renew = () => fill(tabs, kpis.map(tab));
  return tabs.renew();
}

const banner = (event) =>
  link(
    { event: event.id },
    [event.summary, el("strong", "See why ›")],
    `.banner.${event.severity}`,
  );

/** A source gives a series' incidents worst first. */
function incidentsCard({ latest: { station, kpi }, incidents, cut }, now) {
  const all =
    incidents.length > MOST_LISTED &&
    link({ view: "incidents", station, kpi }, `All ${plural(incidents.length, "incident")}`);
  const shown = incidents.slice(0, MOST_LISTED);
  const rows = shown.length > 0 && incidentTable(shown, now, { named: false });
  return (rows || cut) && card("Incidents", all, cut && el("p.cut", cut), rows);
}

export async function stationView(source, { station, kpi }, status) {
  let found = await source.series(station, kpi);
  kpi = found.latest.kpi;
  const [head, tiles, notices] = [el("div.heading"), el("div.tiles.six"), el("div.stack")];
  const [charted, coming, explained, listed] = [el("div"), el("div"), el("div"), el("div")];
  const subject = {};
  let span, explainedTime;

  function showFigures({ time, newest, shadow }) {
    const age = ageOf(found.latest, time ?? newest);
    const beside = shadow && link({ view: "shadow", station, kpi }, "Beside the shadow ›", ".hint");
    const state = [stateBadge(found.latest), age && el("span.hint", age)];
    fill(
      head,
      el("h1", el("bdi", station)),
      state,
      kindTag(found.latest),
      labelsOf(found),
      beside,
      kpiChooser(found),
    );
    fill(tiles, figures(found, time ?? newest));
    fill(notices, found.incidents.filter(isOpen).map(banner), found.notice && notice(found.notice));
    fill(listed, incidentsCard(found, newest));
  }

  function showTimeline({ latest, timeline, incidents, limits }, now) {
    if (latest.status === "empty" && !timeline?.length) {
      const why = empty("This series has reported, but every value so far was missing.");
      fill(charted, card("No values yet", null, why));
    }
    if (!timeline?.length) return;
    const [limit, noHeat] = [timeline.limit(), whyNoHeat(found)];
    Object.assign(subject, { timeline, incidents, now, limit, limits, noHeat });
    if (span) return span.renew(timeline);
    span = new Span(timeline, source.live ? lastDay : whole);
    fill(charted, timelineCard(span, timelineChart(subject, span)));
  }

  function showExplanation({ explanation }) {
    if (!explanation || explanation.time === explainedTime) return;
    fill(
      explained,
      explanationCards(`Why this forecast for ${when(explanation.time)}`, explanation),
    );
    explainedTime = explanation.time;
  }

  function show(latestStatus, chartsToo) {
    showFigures(latestStatus);
    if (!chartsToo) return;
    showTimeline(found, latestStatus.newest);
    fill(coming, aheadCard(found));
    showExplanation(found);
    sweep();
  }

  async function refresh(latestStatus) {
    const charts = () => JSON.stringify([found.latest, found.incidents, found.timeline?.late]);
    const before = charts();
    found = await source.series(station, kpi);
    show(latestStatus, charts() !== before);
  }

  show(status, true);
  const body = [head, tiles, notices, charted, coming, explained, listed];
  return { title: `${station} ${kpi}`, body, refresh };
}
