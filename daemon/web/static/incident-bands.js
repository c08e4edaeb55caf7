// Incidents drawn over a time axis: a band for each, and a name on those that matter most.

import { capital, stamp } from "./format.js";
import { SEVERITIES, began, ended, lasted } from "./incidents.js";
import { colour } from "./theme.js";

const MOST_BANDS = 80; // plotly draws shapes slowly, and more would be a wash of colour
const MOST_LABELS = 12;
const THINNEST = 3; // pixels
const LABEL_ROOM = 46; // pixels

/**
 * Plotly's shapes and annotations. `domain` is the stretch of the chart's height that the bands
 * cover. An annotation's `name` is its incident's id.
 */
export function incidentBands(incidents, { from, until, now, pixels, domain, chosen }) {
  const pixel = (until - from) / pixels;
  const place = ({ id, severity }) => (id === chosen ? -1 : SEVERITIES.indexOf(severity));
  const shown = incidents
    .filter((event) => began(event) <= until && ended(event, now) >= from)
    .sort((a, b) => place(a) - place(b) || lasted(b, now) - lasted(a, now))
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
    // Drift lasts for days, and what is only for information is no fault, so neither shades it.
    if (event.id === chosen || (event.kind !== "drift" && event.severity !== "info")) {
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
        weight: event.id === chosen || event.severity === "critical" ? 700 : 400,
        color: colour(event.severity),
      },
    });
  }
  return { shapes: shapes.reverse(), annotations };
}
