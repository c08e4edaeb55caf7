// Shows the view that the address names. `source` has the data: main-live.js or main-report.js.

import { sweep } from "./chart.js";
import { el, fill, refocus } from "./dom.js";
import { capital } from "./format.js";
import { bar, main } from "./frame.js";
import { here, href } from "./links.js";
import { requireOneOf } from "./refusal.js";
import { fleetView } from "./view-fleet.js";
import { incidentView } from "./view-incident.js";
import { incidentsView } from "./view-incidents.js";
import { problemView } from "./view-problem.js";
import { problemsView } from "./view-problems.js";
import { shadowView } from "./view-shadow.js";
import { stationView } from "./view-station.js";

const TABS = {
  problems: problemsView,
  incidents: incidentsView,
  fleet: fleetView,
  shadow: shadowView,
};
const POLL_MS = 10_000;

/** Each takes the source, the address and the status, and gives {title, tab, body, refresh}. */
function viewOf(place) {
  if (place.problem) return problemView;
  if (place.event) return incidentView;
  if (place.station && !place.view) return stationView;
  requireOneOf(place, "view", Object.keys(TABS));
  return TABS[place.view || "problems"];
}

export function start(source) {
  const tabs = Object.keys(TABS).map((view) =>
    el(
      "a",
      { href: href({ view }), "data-view": view, hidden: view === "shadow" ? "" : null },
      capital(view),
    ),
  );
  const pulse = el("span.pulse");
  const alerts = document.getElementById("alerts");
  bar(href({}), el("nav", tabs), pulse);
  let [view, visits, latestStatus] = [null, 0, null];

  /** In every view, since whatever it shows is as much in doubt. */
  function showHealth({ caption, tone, warnings = [] }) {
    fill(pulse, caption).className = `pulse ${tone ?? ""}`;
    document.body.classList.toggle("in-doubt", warnings.length > 0);
    if (alerts.textContent === warnings.map(({ text }) => text).join("")) return;
    fill(
      alerts,
      warnings.map(({ severity, text }) => el(`p.alert.${severity}`, text)),
    );
  }

  async function askStatus() {
    try {
      latestStatus = await source.status();
      showHealth(source.health(latestStatus));
      tabs.at(-1).hidden = !latestStatus.shadow;
      return latestStatus;
    } catch (error) {
      showHealth(source.health(latestStatus, error));
      throw error;
    }
  }

  async function visit() {
    const [mine, place, position] = [++visits, here(), history.state];
    main.setAttribute("aria-busy", true);
    const make = async () => viewOf(place)(source, place, latestStatus ?? (await askStatus()));
    const made = await make().catch((error) => failure(error, place));
    if (mine !== visits) return;
    view = made;
    document.title = `${view.title} · ${source.name}`;
    tabs.forEach((tab) =>
      tab.setAttribute("aria-current", tab.dataset.view === view.tab ? "page" : false),
    );
    fill(main, view.body).removeAttribute("aria-busy");
    refocus(main, position?.focus);
    scrollTo(0, position?.top ?? 0);
    sweep();
  }

  /** Refreshes the view, or tries again one that could not be shown. */
  async function poll() {
    const status = await askStatus().catch(() => null);
    if (!status || main.hasAttribute("aria-busy")) return;
    // A view that can no longer be refreshed must not go on looking current.
    await (view.refresh ? view.refresh(status).catch(visit) : visit());
  }

  addEventListener("popstate", visit);
  addEventListener("keydown", (key) => {
    if (key.key !== "/" || key.target.matches("input")) return;
    key.preventDefault();
    main.querySelector("input")?.focus();
  });
  const first = visit();
  if (!source.live) return first.then(askStatus);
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
  const way =
    station && error.missing
      ? el("a", { href: href({ view: "fleet", q: station }) }, `Search the fleet for “${station}”`)
      : el("a", { href: href({}) }, "To the problems");
  return { title, body: el("div.failure", el("h1", title), el("p", error.message), way) };
}
