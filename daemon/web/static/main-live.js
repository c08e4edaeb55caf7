// The daemon's page: the views, fed by its JSON API.

import { plural } from "./format.js";
import { health, silentWorkers } from "./health.js";
import { queryOf } from "./links.js";
import { refusal } from "./refusal.js";
import { start } from "./router.js";
import { Timeline } from "./timeline.js";

const TIMEOUT_MS = 15_000; // a frozen daemon takes the connection and never answers

async function get(path, query = {}) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`api/${path}?${queryOf(query)}`, { signal }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  const failed = response?.status >= 400 && ` It gave the error ${response.status}.`;
  if (!answer) throw refusal(`The daemon does not answer.${failed || ""}`);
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
  deepestRow: 25_000, // as in queries.py
  withoutTimeline:
    "This series' history does not reach back to the incident. What was saved as it opened is below.",
  withoutEvidence: "No window was saved for this incident.",
  withoutShadow: "this series is past the cap on history, so it has no chart. --watch keeps one.",
  health,

  async status() {
    const status = await get("status");
    const notices = [
      status.evidence_fault &&
        `Evidence cannot be saved: ${status.evidence_fault}. It waits in memory.`,
      status.evidence_lost > 0 &&
        `The evidence of ${plural(status.evidence_lost, "event")} was lost for lack of room.`,
    ];
    const asked = Math.floor(Date.now() / 1000) * 1000;
    const inDoubt = health(status).warnings.length > 0 || status.newest === null;
    return { ...status, asked, inDoubt, notices: notices.filter(Boolean) };
  },
  problems: (query) => get("problems", query),
  problem: (id, query) => get(`problems/${encodeURIComponent(id)}`, query),
  events: (query) => get("events", query),
  event: (id) => get(`events/${encodeURIComponent(id)}`),
  fleet: (query) => get("fleet", query),
  async series(station, kpi) {
    const found = await get("series", { station, kpi });
    const notice =
      !found.history &&
      found.timeline.time.length > 0 &&
      "This series is past the cap on history, so only its window and newest forecast are shown.";
    const shadowed = found.shadow_timeline && new Timeline(found.shadow_timeline);
    return { ...found, notice, timeline: new Timeline(found.timeline), shadow_timeline: shadowed };
  },
});
