// The daemon's page: the views, fed by its JSON API.

import { el } from "./dom.js";
import { MINUTE, duration, plural, when } from "./format.js";
import { queryOf } from "./links.js";
import { refusal, start } from "./router.js";
import { Timeline } from "./timeline.js";

const STALE = 30 * MINUTE; // twice the usual time between a collector's deliveries

const silentWorkers = (urls = []) => urls.length > 0 && `No answer from ${urls.join(", ")}.`;

async function get(path, query = {}) {
  const response = await fetch(`api/${path}?${queryOf(query)}`).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!answer) throw refusal("The daemon does not answer.");
  if (!response.ok)
    throw refusal(
      [answer.error, silentWorkers(answer.unreachable)].filter(Boolean).join(" "),
      response.status === 404,
    );
  return answer;
}

start({
  name: "gafcast",
  live: true,
  tabs: ["fleet", "incidents"],
  searched: "station, KPI or label",
  withoutTimeline:
    "This series' history does not reach back to the incident. What was saved as it opened is below.",
  withoutEvidence: "No window was saved for this incident.",
  caption({ newest }) {
    if (newest === null) return el("span.stale", "Waiting for samples");
    const age = Date.now() - newest;
    return [
      `Newest sample ${when(newest)} UTC`,
      age > STALE && el("span.stale", `, ${duration(age)} ago`),
    ];
  },

  async status() {
    const status = await get("status");
    const notices = [
      status.unreachable.length > 0 &&
        `${silentWorkers(status.unreachable)} The series there are missing from this page.`,
      status.evidence_fault &&
        `Incidents' evidence cannot be saved: ${status.evidence_fault}. It waits in memory.`,
      status.evidence_lost > 0 &&
        `The evidence of ${plural(status.evidence_lost, "event")} was lost for lack of room.`,
    ];
    return { ...status, notices: notices.filter(Boolean) };
  },
  fleet: (query) => get("fleet", query),
  events: (query) => get("events", query),
  event: (id) => get(`events/${encodeURIComponent(id)}`),
  async series(station, kpi) {
    const found = await get("series", { station, kpi });
    const notice =
      !found.history &&
      found.timeline.time.length > 0 &&
      "This series is past the cap on history, so only its window and newest forecast are shown.";
    return { ...found, notice, timeline: new Timeline(found.timeline) };
  },
});
