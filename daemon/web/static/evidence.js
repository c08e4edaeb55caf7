// An incident's evidence: its series around it, and the forecast that it opened on, explained.

import { el, fill, notice } from "./dom.js";
import { NO_FORECAST, explanationCards } from "./explanation.js";
import { when } from "./format.js";
import { began, ended } from "./incidents.js";
import { orNull } from "./refusal.js";
import { Span } from "./span.js";
import { timelineCard, timelineChart } from "./timeline-chart.js";

const [STEPS_BEFORE, STEPS_AFTER] = [160, 80]; // around it, at the least

/** {charted, explained, show}. `show(incident, now)` draws the series, and later renews it. */
export function evidenceOf(source, { incident: { id, station, kpi, kind }, explanation }, title) {
  const charted = el("div");
  const subject = { chosen: id };
  let span;

  async function show(incident, now) {
    const series = await source.series(station, kpi).catch(orNull);
    const timeline = series?.timeline;
    const [start, end] = [began(incident), ended(incident, now)];
    // A silence has no samples of its own, only those before it.
    if (!timeline?.holds(start - (kind === "silent" ? STEPS_AFTER * timeline.step : 0), end)) {
      if (!span) fill(charted, notice(source.withoutTimeline));
      return;
    }
    const incidents = [...series.incidents.filter((other) => other.id !== id), incident];
    Object.assign(subject, {
      timeline,
      incidents,
      now,
      limit: timeline.limit(),
      limits: series.limits,
    });
    const around = ({ first, last, step }) => {
      const room = (steps) => Math.max(steps * step, ((end - start) * steps) / STEPS_BEFORE);
      return [
        Math.max(start - room(STEPS_BEFORE), first),
        Math.min(end + room(STEPS_AFTER), Math.max(last, end)),
      ];
    };
    if (span) return span.renew(timeline, around);
    span = new Span(timeline, around, "Incident");
    fill(charted, timelineCard(span, timelineChart(subject, span), { title }));
  }

  const explained = explanation
    ? explanationCards(
        explanation.attributions
          ? `Why this forecast for ${when(explanation.time)}, as the incident opened`
          : "The last window before it",
        explanation,
      )
    : notice(kind === "silent" ? NO_FORECAST : source.withoutEvidence);
  return { charted, explained, show };
}
