// What the fleet table and the incident list share: search, "show more", and the headline figures.

import { el, fill, notice, tile } from "./dom.js";
import { NONE, count, fixed, percent, plural } from "./format.js";
import { amend, here } from "./links.js";

const ROWS = 50; // at first, and then twice as many each time
const MOST_ROWS = 1000; // the API's limit
const TYPING_MS = 120; // of quiet before a search is sent

/** `load(query)` gives {total, rows}; `show(rows, query)` gives the elements. */
export function listing({ hint, nouns, load, show }) {
  const [body, foot] = [el("div"), el("footer")];
  let [limit, asked, typing] = [ROWS, 0];
  async function refresh() {
    const [mine, query] = [++asked, here()];
    const { total, rows } = await load({ ...query, limit });
    if (mine !== asked) return;
    const onclick = () => ((limit = Math.min(2 * limit, MOST_ROWS)), refresh());
    const more =
      limit < MOST_ROWS ? el("button", { onclick }, "Show more") : "Search to see others";
    fill(body, show(rows, query));
    fill(
      foot,
      total > 0 &&
        (rows.length < total
          ? [el("span", `${count(rows.length)} of ${plural(total, ...nouns)}`), more]
          : plural(total, ...nouns)),
    );
  }
  const filter = (changes) => (amend(changes), refresh());
  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => search.isConnected && filter({ q: search.value }), TYPING_MS);
  };
  const search = el("input", {
    type: "search",
    placeholder: hint,
    "aria-label": hint,
    value: here().q,
    maxlength: 200,
    oninput,
  });
  return { search, body: [body, foot], refresh, filter };
}

export function accuracyTiles({ error_ratio: ratio, coverage }) {
  return [
    tile(
      "Error against baseline",
      ratio == null ? NONE : `${fixed(ratio)}×`,
      "of repeating the last value",
      ratio > 1.05 && "warning",
    ),
    tile("Interval coverage", percent(coverage), "the aim is 90%"),
  ];
}

export function headline(status) {
  const { critical = 0, warning = 0, info = 0 } = status.open ?? status.severities;
  const counts = [
    [critical, "critical"],
    [warning, "warning"],
    [info, "info"],
  ].filter(([number]) => number);
  const note =
    counts.map(([number, name]) => `${count(number)}\u00a0${name}`).join(" · ") || "all quiet";
  const warming = status.series - status.ready;
  const series = status.open
    ? warming
      ? `${count(warming)} warming`
      : status.series > 0 && "all ready"
    : `${count(status.samples)} samples`;
  return [
    el(
      "div.tiles",
      tile(
        status.open ? "Open incidents" : "Incidents",
        count(critical + warning + info),
        note,
        status.open && counts[0]?.[1],
      ),
      tile("Series", count(status.series), series),
      accuracyTiles(status),
    ),
    status.notices.map((text) => notice(text)),
  ];
}
