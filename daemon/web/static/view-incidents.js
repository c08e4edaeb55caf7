// The incident list.

import { card, el, empty, fill } from "./dom.js";
import { headline } from "./headline.js";
import { incidentTable } from "./incidents.js";
import { link } from "./links.js";
import { historyControls, listing } from "./listing.js";

export async function incidentsView(source, { station, kpi }, status) {
  const top = el("div.stack");
  const list = listing(source, {
    hint: "Search name, id or label=value",
    nouns: ["incident"],
    load: ({ q, state, kind, severity, offset, limit }) =>
      source.events({ q, state, kind, severity, station, kpi, offset, limit }),
    show(rows, { q, state, kind, severity }) {
      if (rows.length) return incidentTable(rows, status.newest);
      if (q || state || kind || severity || station || kpi) return empty("No incident matches.");
      return empty(status.inDoubt ? "No incident is known." : "No incidents.");
    },
  });
  const controls = historyControls(list, status.kinds);
  function refresh(latest) {
    status = latest;
    fill(top, headline(status));
    return list.refresh();
  }
  await refresh(status);
  const only = [station, kpi].filter(Boolean).join(" ");
  const title = only
    ? [`Incidents of ${only} `, link({ view: "incidents" }, "Show all", ".hint")]
    : "Incidents";
  return {
    title: "Incidents",
    tab: "incidents",
    body: [top, card(title, controls, list.body)],
    refresh,
  };
}
