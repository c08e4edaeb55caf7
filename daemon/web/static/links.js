// Where the views are. The live page keeps its place in the query, and a file after the #.

const mark = document.querySelector("script[type=importmap]") ? "#" : "?";

/** Leaves out what has no value. */
export const queryOf = (given) =>
  new URLSearchParams(Object.entries(given).filter(([, value]) => value));

export const href = (place) => mark + queryOf(place);
export const here = () =>
  Object.fromEntries(
    new URLSearchParams((mark === "#" ? location.hash : location.search).slice(1)),
  );

export function go(place) {
  history.pushState(null, "", href(place));
  dispatchEvent(new Event("popstate"));
}

/** Notes a changed filter in the address, without a new view or a step in the history. */
export const amend = (changes) => history.replaceState(null, "", href({ ...here(), ...changes }));

addEventListener("click", (click) => {
  const target = click.target.closest("a")?.getAttribute("href");
  if (!target?.startsWith(mark) || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  go(Object.fromEntries(new URLSearchParams(target.slice(1))));
});
