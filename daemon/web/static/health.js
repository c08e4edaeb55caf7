// Whether the live page shows the whole network as it is now, and if not, why.

import { clock, count, duration, plural, when } from "./format.js";

export const silentWorkers = (urls = []) => urls.length > 0 && `No answer from ${urls.join(", ")}.`;

/** {caption, tone, warnings}. With an `error`, `status` is the last that was had, if any. */
export function health(status, error) {
  if (error) {
    const since = status ? ` What you see is from ${when(status.asked)} UTC.` : "";
    const warnings = [{ severity: "critical", text: error.message + since }];
    return { caption: "No answer", tone: "critical", warnings };
  }
  const warnings = [
    ["critical", notReading(status)],
    ["critical", overdue(status)],
    ["warning", incomplete(status)],
  ]
    .filter(([, text]) => text)
    .map(([severity, text]) => ({ severity, text }));
  const { time, newest } = status;
  if (newest === null) return { caption: "Waiting for samples", tone: "quiet", warnings };
  if (time === null) return { caption: `Replay, at ${when(newest)} UTC`, tone: "quiet", warnings };
  const age = `${duration(Math.max(time - newest, 0))} ago`;
  return warnings.length
    ? { caption: `Newest sample ${when(newest)} UTC, ${age}`, tone: warnings[0].severity, warnings }
    : { caption: `Live · newest sample ${clock(newest)} UTC, ${age}`, tone: "good", warnings };
}

function notReading({ faults, lag }) {
  const waiting = lag > 0 ? ` ${plural(lag, "record")} to read, when last known.` : "";
  return faults.length > 0 && `Not live: ${faults.join("; ")}.${waiting}`;
}

function overdue({ overdue: late, series, time, newest }) {
  if (!(late > series / 2)) return null;
  const age = late === series && time !== null && newest !== null;
  return age
    ? `No recent samples: the newest is ${duration(time - newest)} old.`
    : `No recent samples from ${count(late)} of ${count(series)} series.`;
}

/** A worker that is down is missed only until the others have taken its partitions over. */
function incomplete({ partitions, partition_count: total, unreachable, faults }) {
  const silent = silentWorkers(unreachable);
  if (total === null) return silent && `${silent} The series there are missing from this page.`;
  const missing = total - partitions.length;
  if (missing <= 0 || (faults.length > 0 && !silent)) return null;
  const cause = silent || "If other daemons share the topic, name them with --peer.";
  return `The series of ${missing} of ${total} partitions are missing from this page. ${cause}`;
}
