// Light and dark. The colours are in colours.css; charts read them from there.

import { el } from "./dom.js";

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

function apply(dark) {
  root.classList.toggle("dark", dark);
  dispatchEvent(new Event("theme"));
}

/** Storage throws where the browser blocks it, and the choice then lasts for this page only. */
function remembered(choice) {
  try {
    if (choice) localStorage.setItem("gafcast-theme", choice);
    return localStorage.getItem("gafcast-theme");
  } catch {
    return null;
  }
}

const follow = () => apply(remembered() ? remembered() === "dark" : system.matches);
system.addEventListener("change", follow);
follow();

export const colour = (name) => getComputedStyle(root).getPropertyValue(`--${name}`).trim();

/** A plotly scale from the colours `name`-0 to `name`-4. */
export const colourScale = (name) => [0, 1, 2, 3, 4].map((i) => [i / 4, colour(`${name}-${i}`)]);

export function themeButton() {
  const onclick = () => {
    const dark = !root.classList.contains("dark");
    remembered(dark ? "dark" : "light");
    apply(dark);
  };
  return el("button.theme", {
    onclick,
    title: "Light or dark",
    "aria-label": "Switch between light and dark",
  });
}
