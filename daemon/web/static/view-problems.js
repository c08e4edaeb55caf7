// The first view: the problems, and under them in a report, the series that had the worst.

import { card, el, empty, fill, notice } from "./dom.js";
import { glanceCard, onsetsCard } from "./glance.js";
import { headline } from "./headline.js";
import { historyControls, listing } from "./listing.js";
import { problemTable } from "./problems.js";

const REPORT_ROWS = 10; // so that the charts under them are near
const NOT_GROUPING =
  "No worker that answers is grouping incidents into problems, so open ones are missing here.";

export async function problemsView(source, place, status) {
  const top = el("div.stack");
  const list = listing(source, {
    hint: "Search place, KPI or label=value",
    nouns: ["problem"],
    size: source.live ? undefined : REPORT_ROWS,
    load: ({ q, state, kind, severity, offset, limit }) =>
      source.problems({ q, state, kind, severity, offset, limit }),
    show(rows, { q, state, kind, severity }) {
      if (rows.length) return problemTable(rows, status.newest);
      if (q || state || kind || severity) return empty("No problem matches.");
      const sure = !status.inDoubt && status.grouping !== false;
      return empty(sure ? "No problems." : "No problem is known.");
    },
  });
  const controls = historyControls(list, status.kinds);
  function refresh(latest) {
    status = latest;
    fill(
      top,
      headline(status),
      status.grouping === false && !status.inDoubt && notice(NOT_GROUPING),
    );
    return list.refresh();
  }
  await refresh(status);
  const strips = (await source.highlights?.()) ?? [];
  const glance = strips.length > 0 && glanceCard(strips, status.newest);
  const onsets =
    status.onsets?.counts.some(([, severity]) => severity !== "info") &&
    status.series > strips.length &&
    onsetsCard(status.onsets, status);
  return {
    title: "Problems",
    tab: "problems",
    body: [top, card("Problems", controls, list.body), onsets, glance],
    refresh,
  };
}
