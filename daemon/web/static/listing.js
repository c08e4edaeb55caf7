// What the lists share: filters, a search box and pages, all kept in the address.

import { choice, dropDown, el, fill } from "./dom.js";
import { capital, count, plural } from "./format.js";
import { SEVERITIES } from "./incidents.js";
import { amend, here } from "./links.js";
import { refusal, requireOneOf } from "./refusal.js";

const ROWS = 50; // on a page
const TYPING_MS = 120; // of quiet before a search is sent

/** `load(query)` gives {total, rows, cut}; `show(rows, query)` gives the elements. */
export function listing(source, { hint, nouns, load, show, size = ROWS }) {
  const [body, foot] = [el("div"), el("footer")];
  let [asked, typing] = [0];

  async function refresh() {
    const [mine, query] = [++asked, here()];
    const offset = Number(query.offset ?? 0);
    if (!(Number.isInteger(offset) && offset >= 0))
      throw refusal("In the address, offset must be a whole number.");
    const { total, rows, cut } = await load({ ...query, offset, limit: size });
    if (mine !== asked) return;
    // The list has shrunk since, or the address is from a longer one.
    if (offset > 0 && offset >= total) return turn(Math.floor((total - 1) / size) * size);
    fill(body, cut && el("p.cut", cut), show(rows, query));
    fill(foot, total > 0 && pages(offset, rows.length, total));
  }

  function pages(offset, shown, total) {
    if (shown === total) return plural(total, ...nouns);
    const end = offset + shown;
    const button = (text, to, possible) =>
      el("button", { disabled: possible ? null : "", onclick: () => turnAndShow(to) }, text);
    return [
      el("span", `${count(offset + 1)}–${count(end)} of ${plural(total, ...nouns)}`),
      button("‹ Previous", offset - size, offset > 0),
      button("Next ›", end, end < Math.min(total, source.deepestRow)),
      end >= source.deepestRow && end < total && "Search or filter to see the rest.",
    ];
  }

  function turn(offset) {
    amend({ offset: Math.max(offset, 0) });
    return refresh();
  }
  const turnAndShow = (offset) =>
    turn(offset).then(() => body.parentNode.scrollIntoView({ block: "nearest" }), showFault);

  /** In place of rows that would no longer be those of the filters. */
  function showFault(error) {
    if (!error.expected) throw error;
    fill(body, el("p.empty", error.message));
    fill(foot);
  }

  function filter(changes) {
    amend({ ...changes, offset: null });
    refresh().catch(showFault);
  }

  const oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => search.isConnected && filter({ q: search.value }), TYPING_MS);
  };
  const search = el("input", {
    type: "search",
    placeholder: hint,
    "aria-label": "Search",
    title: "Every word must match. label=value matches exactly, as in site=North.",
    value: here().q,
    maxlength: 200,
    oninput,
  });

  /** A drop-down filter. `names` maps each value to what the menu calls it. */
  function menu(name, names) {
    requireOneOf(here(), name, Object.keys(names));
    const options = [["", `Any ${name}`], ...Object.entries(names)];
    return dropDown(capital(name), options, here()[name], (value) => filter({ [name]: value }));
  }

  return { search, body: [body, foot], refresh, filter, menu };
}

/** For a list of problems or of incidents. */
export function historyControls(list, kinds) {
  const named = (values) => Object.fromEntries(values.map((value) => [value, capital(value)]));
  requireOneOf(here(), "state", ["open", "closed"]);
  const states = [["", "All"], ...Object.entries(named(["open", "closed"]))];
  return el(
    "div.controls",
    choice("State", states, here().state ?? "", (state) => list.filter({ state })),
    el("div.controls", list.menu("severity", named(SEVERITIES)), list.menu("kind", named(kinds))),
    list.search,
  );
}
