// The state that a series is in. fleet.py decides it.

import { el } from "./dom.js";
import { capital, change, duration } from "./format.js";
import { link } from "./links.js";
import { known } from "./numbers.js";

export const STATES = {
  incident: "In an incident",
  maintenance: "Maintenance",
  no_data: "No data",
  no_values: "No values",
  new_normal: "New normal",
  warming: "Warming",
  normal: "Normal",
};

const MEANINGS = {
  maintenance: "It has a fault that a maintenance window mutes",
  no_data: "Nothing has arrived for longer than is usual for it",
  no_values: "It reports, but its values are missing",
  new_normal: "It did not recover from an incident, and its new level was accepted",
  warming: "Its window is not yet full",
};

/** How long ago its last value was, if that is worth telling. `now` is the wall's or the replay's. */
export const ageOf = ({ state, overdue, time }, now) =>
  known(time) && (overdue || state === "no_values") && `last value ${duration(now - time)} ago`;

export function stateBadge(series) {
  const { state, incident, kind, severity } = series;
  const title = MEANINGS[state];
  if (state === "incident" || (incident && state === "normal"))
    return link({ event: incident }, capital(kind), `.badge.${severity}`, {
      title: `Open ${severity} incident`,
    });
  if (state === "new_normal") {
    const text = [STATES[state], known(series.settled_size) && ` ${change(series.settled_size)}`];
    return link({ event: series.settled_incident }, text, ".state.new_normal", { title });
  }
  const muted = state === "maintenance" && `: ${series.muted_kind}`;
  return el(`span.state.${state}`, { title }, STATES[state], muted);
}
