// One series: its figures, its course, its incidents, and its newest forecast explained.

import { sweep } from "./chart.js";
import { READING, Span, courseChart, courseLegend, lastDay, whole } from "./course.js";
import { card, el, empty, fill, notice, tile } from "./dom.js";
import { explanationCards } from "./explanation.js";
import { stateBadge } from "./fleet.js";
import { DAY, clock, count, date, figure, fixed, known, plural, when } from "./format.js";
import { incidentTable } from "./incidents.js";
import { go, href } from "./links.js";
import { accuracyTiles } from "./listing.js";
import { RANKS, began } from "./marks.js";

const MOST_LISTED = 12; // incidents; the list has the rest

export const labelsOf = ({ labels = {}, worker }) => [
  Object.entries(labels).map(([name, value]) => el("span.tag", el("span", name), value)),
  worker && el("span.tag", el("span", "worker"), worker),
];

/** `subject` is as `courseChart` takes it. */
export function courseCard(subject, span) {
  return card(
    "Correlation, forecast and error",
    el("div.controls.spread", courseLegend(), span.controls),
    courseChart(subject, span, { open: (event) => go({ event }) }),
    el("p.reading", READING, el("span.mouse-only", " Drag to zoom, double-click to go back.")),
  );
}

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

export async function stationView(source, { station, kpi, at }) {
  let found = await source.series(station, kpi);
  kpi = found.latest.kpi;
  const [head, tiles, notices, course, listed, explained] = [
    "div.heading",
    "div.tiles.six",
    "div.stack",
    "div",
    "div",
    "div",
  ].map((spec) => el(spec));
  const subject = {};
  let span, explainedTime;

  function show(now) {
    const { latest, timeline, incidents, explanation } = found;
    const tab = (name) =>
      el(
        "a",
        { href: href({ station, kpi: name, at }), "aria-current": name === kpi ? "page" : null },
        name,
      );
    fill(
      head,
      el("h1", station),
      stateBadge(latest),
      labelsOf(found),
      el("nav.choice", { "aria-label": "KPI" }, found.kpis.map(tab)),
    );
    fill(tiles, figures(found));
    const banner = (event) =>
      el(
        `a.banner.${event.severity}`,
        { href: href({ event: event.id }) },
        event.summary,
        el("strong", "See why ›"),
      );
    fill(
      notices,
      incidents.filter((event) => event.state !== "close").map(banner),
      found.notice && notice(found.notice),
    );

    if (timeline?.length) {
      Object.assign(subject, {
        timeline,
        incidents,
        now,
        limit: timeline.limit(),
        noHeat: whyNoHeat(found),
      });
      if (span) span.renew(timeline);
      else
        fill(
          course,
          courseCard(
            subject,
            (span = new Span(timeline, source.live ? lastDay : whole, { at: Date.parse(at) })),
          ),
        );
    } else if (latest.status === "empty") {
      fill(
        course,
        card(
          "No values yet",
          null,
          empty("This series has reported, but every value so far was missing."),
        ),
      );
    }

    const gravest = incidents.toSorted(
      (a, b) =>
        (b.state !== "close") - (a.state !== "close") ||
        RANKS[b.severity] - RANKS[a.severity] ||
        began(b) - began(a),
    );
    const all =
      incidents.length > MOST_LISTED &&
      el(
        "a",
        { href: href({ view: "incidents", q: `${station} ${kpi}` }) },
        `All ${plural(incidents.length, "incident")}`,
      );
    fill(
      listed,
      incidents.length > 0 &&
        card("Incidents", all, incidentTable(gravest.slice(0, MOST_LISTED), now, { named: false })),
    );

    if (explanation && explanation.time !== explainedTime) {
      const field = source.field({ station, kpi }, explanation);
      const draw = () => (
        fill(
          explained,
          explanationCards(`Why this forecast for ${when(explanation.time)}`, explanation, field),
        ),
        sweep()
      );
      if (explainedTime === undefined) draw();
      else field.then(draw, draw); // the old cards stay until the new ones are complete
      explainedTime = explanation.time;
    }
  }

  show((await source.status()).newest);
  const refresh = async (status) => {
    const before = JSON.stringify([found.latest, found.incidents]);
    found = await source.series(station, kpi);
    if (JSON.stringify([found.latest, found.incidents]) !== before) show(status.newest);
  };
  return {
    title: `${station} ${kpi}`,
    body: [head, tiles, notices, course, explained, listed],
    refresh,
  };
}
