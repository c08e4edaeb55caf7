// What the fleet table and the incident list share: a search box, and "show more".

import { el, fill } from "./dom.js";
import { count, plural } from "./format.js";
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
    const more =
      limit < MOST_ROWS ? el("button", { onclick: showMore }, "Show more") : "Search to see others";
    fill(body, show(rows, query));
    fill(
      foot,
      total > 0 &&
        (rows.length < total
          ? [el("span", `${count(rows.length)} of ${plural(total, ...nouns)}`), more]
          : plural(total, ...nouns)),
    );
  }
  function showMore() {
    limit = Math.min(2 * limit, MOST_ROWS);
    refresh();
  }
  function filter(changes) {
    amend(changes);
    refresh();
  }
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
