// One series: its figures, its timeline, its incidents, and its newest forecast explained.

import { sweep } from "./chart.js";
import { card, el, empty, fill, notice, tile } from "./dom.js";
import { explanationCards } from "./explanation.js";
import { DAY, clock, count, date, figure, fixed, plural, unstamp, when } from "./format.js";
import { accuracyTiles, labelsOf } from "./headline.js";
import { incidentTable, isOpen, stateBadge } from "./incidents.js";
import { href } from "./links.js";
import { known } from "./numbers.js";
import { Span, lastDay, whole } from "./span.js";
import { timelineCard, timelineChart } from "./timeline-chart.js";

const MOST_LISTED = 12; // incidents; the list has the rest

function whyNoHeat({ latest, timeline, history }) {
  if (latest.status === "warming")
    return `Warming: ${count(latest.filled)} of ${count(timeline.window)} samples`;
  if (latest.strength == null) return "A flat window has no correlation";
  if (history && !timeline.explained.length) return "Fills in as samples arrive";
}

function figures({ latest }) {
  const next = known(latest.forecast) && `${figure(latest.lower)} to ${figure(latest.upper)}`;
  return [
    tile(
      "Latest",
      figure(latest.observed),
      known(latest.expected) ? `the forecast was ${figure(latest.expected)}` : when(latest.time),
    ),
    tile(
      known(latest.time)
        ? `Forecast for ${(latest.step < DAY ? clock : date)(latest.time + latest.step)}`
        : "Forecast",
      figure(latest.forecast),
      next,
    ),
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

const banner = (event) =>
  el(
    `a.banner.${event.severity}`,
    { href: href({ event: event.id }) },
    event.summary,
    el("strong", "See why ›"),
  );

/** A source gives a series' incidents worst first. */
function incidentsCard({ latest: { station, kpi }, incidents }, now) {
  const list = href({ view: "incidents", q: `${station} ${kpi}` });
  const all =
    incidents.length > MOST_LISTED &&
    el("a", { href: list }, `All ${plural(incidents.length, "incident")}`);
  const shown = incidents.slice(0, MOST_LISTED);
  return shown.length > 0 && card("Incidents", all, incidentTable(shown, now, { named: false }));
}

export async function stationView(source, { station, kpi, at }) {
  let found = await source.series(station, kpi);
  kpi = found.latest.kpi;
  const [head, tiles, notices] = [el("div.heading"), el("div.tiles.six"), el("div.stack")];
  const [charted, explained, listed] = [el("div"), el("div"), el("div")];
  const subject = {};
  let span, explainedTime;

  function show(now) {
    const tab = (name) =>
      el(
        "a",
        { href: href({ station, kpi: name, at }), "aria-current": name === kpi ? "page" : null },
        name,
      );
    const tabs = el("nav.choice", { "aria-label": "KPI" }, found.kpis.map(tab));
    fill(head, el("h1", station), stateBadge(found.latest), labelsOf(found), tabs);
    fill(tiles, figures(found));
    fill(notices, found.incidents.filter(isOpen).map(banner), found.notice && notice(found.notice));
    fill(listed, incidentsCard(found, now));
    showTimeline(found, now);
    showExplanation(found);
  }

  function showTimeline({ latest, timeline, incidents }, now) {
    if (latest.status === "empty" && !timeline?.length) {
      const why = empty("This series has reported, but every value so far was missing.");
      fill(charted, card("No values yet", null, why));
    }
    if (!timeline?.length) return;
    const [limit, noHeat] = [timeline.limit(), whyNoHeat(found)];
    Object.assign(subject, { timeline, incidents, now, limit, noHeat });
    if (span) return span.renew(timeline);
    span = new Span(timeline, source.live ? lastDay : whole, { at: at && unstamp(at) });
    fill(charted, timelineCard(span, timelineChart(subject, span)));
  }

  function showExplanation({ explanation }) {
    if (!explanation || explanation.time === explainedTime) return;
    const title = `Why this forecast for ${when(explanation.time)}`;
    fill(explained, explanationCards(title, explanation));
    sweep();
    explainedTime = explanation.time;
  }

  async function refresh(status) {
    const before = JSON.stringify([found.latest, found.incidents]);
    found = await source.series(station, kpi);
    if (JSON.stringify([found.latest, found.incidents]) !== before) show(status.newest);
  }

  show((await source.status()).newest);
  const body = [head, tiles, notices, charted, explained, listed];
  return { title: `${station} ${kpi}`, body, refresh };
}
