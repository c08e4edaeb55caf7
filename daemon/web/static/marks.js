// Incidents drawn over a time axis: a band for each, and a name on those that matter most.

import { capital, stamp } from "./format.js";
import { colour } from "./theme.js";

export const RANKS = { info: 1, warning: 2, critical: 3 };

const MOST_BANDS = 80; // plotly draws shapes slowly, and more would be a wash of colour
const MOST_LABELS = 12;
const THINNEST = 3; // pixels
const LABEL_ROOM = 46; // pixels

export const began = (event) => Date.parse(event.since);
export const ended = (event, now) =>
  event.state === "close" ? Date.parse(event.time) : Math.max(now, Date.parse(event.time));

/**
 * Plotly's shapes and annotations. `domain` is the stretch of the chart's height that the bands
 * cover. An annotation's `name` is its incident's id.
 */
export function marks(incidents, { from, until, now, pixels, domain, chosen }) {
  const pixel = (until - from) / pixels;
  const weight = (e) => (e.id === chosen ? 9 : RANKS[e.severity]);
  const shown = incidents
    .filter((event) => began(event) <= until && ended(event, now) >= from)
    .sort((a, b) => weight(b) - weight(a) || ended(b, now) - began(b) - (ended(a, now) - began(a)))
    .slice(0, MOST_BANDS);
  const [shapes, annotations, taken] = [[], [], []];
  for (const event of shown) {
    const start = Math.max(began(event), from);
    const end = Math.min(Math.max(ended(event, now), start + THINNEST * pixel), until);
    const band = {
      type: "rect",
      yref: "paper",
      x0: stamp(start),
      x1: stamp(end),
      line: { width: 0 },
      fillcolor: colour(`${event.severity}-mark`),
    };
    shapes.push({ ...band, ysizemode: "pixel", yanchor: domain[1], y0: 0, y1: 4 });
    // Drift lasts for days and a shift says nothing of the traffic, so neither shades it.
    if (event.id === chosen || !["drift", "shift"].includes(event.kind)) {
      shapes.push({
        ...band,
        y0: domain[0],
        y1: domain[1],
        opacity: event.severity === "critical" ? 0.2 : 0.16,
        layer: "below",
      });
    }
    const middle = Math.min(
      Math.max((start + end) / 2, from + (LABEL_ROOM / 2) * pixel),
      until - (LABEL_ROOM / 2) * pixel,
    );
    if (
      taken.length >= MOST_LABELS ||
      taken.some((other) => Math.abs(other - middle) < LABEL_ROOM * pixel)
    )
      continue;
    taken.push(middle);
    annotations.push({
      name: event.id,
      text: capital(event.kind),
      x: stamp(middle),
      y: domain[1],
      yref: "paper",
      yanchor: "bottom",
      yshift: 3,
      showarrow: false,
      captureevents: true,
      font: {
        size: 11,
        weight: weight(event) >= RANKS.critical ? 700 : 400,
        color: colour(event.severity),
      },
    });
  }
  return { shapes: shapes.reverse(), annotations };
}
