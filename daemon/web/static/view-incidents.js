// The incident list, and above it in a report, the series that had the worst.

import { card, choice, dropDown, el, empty, fill } from "./dom.js";
import { capital } from "./format.js";
import { glanceCard, onsetsCard } from "./glance.js";
import { headline } from "./headline.js";
import { SEVERITIES, incidentTable } from "./incidents.js";
import { here } from "./links.js";
import { listing } from "./listing.js";

const KINDS = ["outage", "drop", "surge", "silent", "shift", "drift"];

export async function incidentsView(source) {
  const top = el("div.stack");
  let now;
  const list = listing({
    hint: "Search station, KPI or id",
    nouns: ["incident"],
    load: ({ q, state, kind, severity, limit }) =>
      source.events({ q, state, kind, severity, limit }),
    show: (rows, { q, state, kind, severity }) =>
      rows.length
        ? incidentTable(rows, now)
        : empty(q || state || kind || severity ? "No incident matches." : "No incidents."),
  });
  const menu = (name, values) =>
    dropDown(
      capital(name),
      [["", `Any ${name}`], ...values.map((value) => [value, capital(value)])],
      here()[name],
      (value) => list.filter({ [name]: value }),
    );
  const controls = el(
    "div.controls",
    choice(
      "State",
      [
        ["", "All"],
        ["open", "Open"],
        ["closed", "Closed"],
      ],
      here().state ?? "",
      (state) => list.filter({ state }),
    ),
    el("div.controls", menu("severity", SEVERITIES), menu("kind", KINDS)),
    list.search,
  );
  function refresh(status) {
    now = status.newest;
    fill(top, headline(status));
    return list.refresh();
  }
  const status = await source.status();
  await refresh(status);
  const strips = (await source.highlights?.()) ?? [];
  const glance = strips.length > 0 && glanceCard(strips, now);
  const onsets =
    status.onsets?.counts.length > 0 &&
    status.series > strips.length &&
    onsetsCard(status.onsets, status);
  return {
    title: "Incidents",
    tab: "incidents",
    body: [top, onsets, glance, card("Incidents", controls, list.body)],
    refresh,
  };
}
