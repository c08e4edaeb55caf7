// The bar at the top of every page.

import { el, fill } from "./dom.js";
import { themeButton } from "./theme.js";

export const main = document.getElementById("main");

export function bar(home, ...middle) {
  const logo = el(
    "svg",
    { viewBox: "0 0 32 32", "aria-hidden": true },
    el("path", { d: "M5 21l6-8 5 6 5-10 6 7" }),
  );
  fill(
    document.getElementById("bar"),
    el(home ? "a.brand" : "span.brand", { href: home }, logo, "gafcast"),
    middle,
    themeButton(),
  );
}
