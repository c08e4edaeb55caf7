// What the view of a problem and that of an incident share.

import { card, el, notice, table, tile } from "./dom.js";
import { NONE, clock, date, duration, when } from "./format.js";
import { began, ended, isOpen, lasted, outcome, severityBadge } from "./incidents.js";

const COPIED_MS = 1500;

/** `current` is false for one that no worker follows now, which may have closed unseen. */
export function badges(told, current) {
  const state =
    current === false && isOpen(told)
      ? el("span.badge.plain", "Open when last seen")
      : el(isOpen(told) ? "span.badge.open" : "span.badge.plain", outcome(told));
  return [severityBadge(told), state];
}

export const unfollowedNotice = ({ current }) =>
  current === false &&
  notice("No worker that answers is following this now, so it may have changed or ended.");

/** `updates` are its records, oldest first. */
export function timeTiles(told, updates, now) {
  const length = duration(lasted(told, now));
  const flagged = updates[0].state === "open" && `flagged ${when(Date.parse(updates[0].time))}`;
  return [
    tile("Began", clock(began(told)), `${date(began(told))} UTC`),
    isOpen(told)
      ? tile("Open for", length, flagged)
      : tile("Lasted", length, `until ${when(ended(told))}`),
  ];
}

/** Browsers lend the clipboard only to HTTPS, local hosts and files. */
export function copyButton({ summary }) {
  async function onclick({ target }) {
    await navigator.clipboard.writeText(`${summary}\n${location.href}`);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy for a ticket"), COPIED_MS);
  }
  return navigator.clipboard && el("button.copy", { onclick }, "Copy for a ticket");
}

export function updatesCard(title, updates) {
  const columns = [
    { title: "Time (UTC)", classes: "time", cell: (one) => when(Date.parse(one.time)) },
    {
      title: "Event",
      classes: "wide",
      cell: (one) => ({ open: "Opened", update: "Changed" })[one.state] ?? outcome(one),
    },
    { title: "Severity", classes: "wide", cell: severityBadge },
    { title: "Summary", classes: "prose", cell: (one) => one.summary || NONE },
  ];
  return card(title, el("code.hint", updates[0].id), table(columns, updates));
}
