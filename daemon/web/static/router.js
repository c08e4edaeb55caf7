// Shows the view that the address names. `source` has the data: main-live.js or main-report.js.

import { sweep } from "./chart.js";
import { el, fill } from "./dom.js";
import { capital } from "./format.js";
import { bar, main } from "./frame.js";
import { here, href } from "./links.js";
import { fleetView } from "./view-fleet.js";
import { incidentView } from "./view-incident.js";
import { incidentsView } from "./view-incidents.js";
import { stationView } from "./view-station.js";

const VIEWS = { fleet: fleetView, incidents: incidentsView };
const POLL_MS = 10_000;

export function start(source) {
  const tabs = source.tabs.map((view) =>
    el("a", { href: href({ view }), "data-view": view }, capital(view)),
  );
  const pulse = el("span.pulse", { role: "status" });
  bar(href({}), el("nav", tabs), pulse);
  let [view, visits, seen] = [null, 0, null];

  async function visit() {
    const [mine, place] = [++visits, here()];
    const make = place.event
      ? incidentView
      : place.station
        ? stationView
        : (VIEWS[place.view] ?? VIEWS[source.tabs[0]]);
    main.setAttribute("aria-busy", true);
    const made = await make(source, place).catch((error) => failure(error, place));
    if (mine !== visits) return;
    view = made;
    document.title = `${view.title} · ${source.name}`;
    tabs.forEach((tab) =>
      tab.setAttribute("aria-current", tab.dataset.view === view.tab ? "page" : false),
    );
    fill(main, view.body).removeAttribute("aria-busy");
    sweep();
  }

  /** Refreshes the view when the stream has moved, or tries again one that could not be shown. */
  async function poll() {
    try {
      const status = await source.status();
      const news = JSON.stringify(status);
      fill(pulse, source.caption(status)).classList.toggle("live", source.live);
      pulse.classList.remove("lost");
      if (view && !main.hasAttribute("aria-busy") && seen !== null) {
        if (!view.refresh) await visit();
        else if (news !== seen) await view.refresh(status);
      }
      seen = news;
    } catch (error) {
      if (!error.missing) fill(pulse, "No answer: what you see may be old").classList.add("lost");
      seen = "";
    }
  }

  addEventListener("popstate", () => visit().then(() => scrollTo(0, 0)));
  addEventListener("keydown", (key) => {
    if (key.key !== "/" || key.target.matches("input")) return;
    key.preventDefault();
    main.querySelector("input")?.focus();
  });
  visit();
  poll();
  if (!source.live) return;
  async function keepPolling() {
    if (!document.hidden) await poll();
    setTimeout(keepPolling, POLL_MS);
  }
  setTimeout(keepPolling, POLL_MS);
  document.addEventListener("visibilitychange", () => document.hidden || poll());
}

function failure(error, { station }) {
  if (!error.expected) console.error(error);
  const title = error.missing ? "Not found" : "Cannot show this";
  const way = station
    ? el("a", { href: href({ view: "fleet", q: station }) }, `Search the fleet for “${station}”`)
    : el("a", { href: href({ view: "incidents" }) }, "All incidents");
  return { title, body: el("div.failure", el("h1", title), el("p", error.message), way) };
}

/** An error that is told to the user and is no fault of the page. */
export const refusal = (message, missing) =>
  Object.assign(new Error(message), { expected: true, missing });
