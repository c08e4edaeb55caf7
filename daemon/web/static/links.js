// Where the views are. The live page keeps its place in the query, and a file after the #.

import { el, focusKey } from "./dom.js";

const mark = document.querySelector("script[type=importmap]") ? "#" : "?";
const SETTLE_MS = 150; // of no scrolling before the position is noted; Safari limits how often

let opens = () => true;

/** For a report, which has room for only some of the places that it names. */
export const limitLinks = (test) => (opens = test);

/** Leaves out what has no value. */
export const queryOf = (given) =>
  new URLSearchParams(Object.entries(given).filter(([, value]) => value));

export const href = (place) => mark + queryOf(place);
export const here = () =>
  Object.fromEntries(
    new URLSearchParams((mark === "#" ? location.hash : location.search).slice(1)),
  );

/** A link, or plain text if the place would not open. `classes` begin with a dot. */
export function link(place, content, classes = "", more = {}) {
  return opens(place)
    ? el(`a${classes}`, { href: href(place), ...more }, content)
    : el(`span${classes}`, more, content);
}

/** The search that keeps exactly this value of a label. */
export const labelFilter = (label, value) =>
  `${label}=${/[\s"]/.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : value}`;

export function go(place) {
  notePosition();
  history.pushState(null, "", href(place));
  dispatchEvent(new Event("popstate"));
}

/** Notes a changed filter or span in the address, without a new view or a step in the history. */
export function amend(changes) {
  history.replaceState(history.state, "", href({ ...here(), ...changes }));
  dispatchEvent(new Event("amended"));
}

/** So that Back and a reload return to it. While a view loads, the position is another view's. */
function notePosition() {
  if (document.querySelector("[aria-busy]")) return;
  history.replaceState({ top: scrollY, focus: focusKey(document.getElementById("main")) }, "");
}

let settling;
history.scrollRestoration = "manual";
for (const change of ["scroll", "focusin"])
  addEventListener(change, () => {
    clearTimeout(settling);
    settling = setTimeout(notePosition, SETTLE_MS);
  });

addEventListener("click", (click) => {
  const anchor = click.target.closest("a");
  const target = anchor?.getAttribute("href");
  if (!target?.startsWith(mark) || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  anchor.focus({ preventScroll: true }); // a click on its row, or one in Safari, has not
  go(Object.fromEntries(new URLSearchParams(target.slice(1))));
});
