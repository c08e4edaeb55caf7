// Models side by side, as in Fig. 2 of the AIChronoLens poster: one span, and the same scales.

import { el } from "./dom.js";
import { Span } from "./span.js";
import { timelineCard, timelineChart } from "./timeline-chart.js";

const STEPS_SHOWN = 120; // at first: few enough to see a forecast lag by one

export const TERMS =
  "Strength: how closely a model's SHAP values follow the shape of its window, from 0 to 1; it is the depth of colour in the heat maps. " +
  "Focus: how many samples a forecast rests on, in effect. A model with a small focus follows a change sooner, and noise too. " +
  "Neither is a score: they tell how a model works, and the errors how well.";

/** Where models differ most: how soon they follow, and what they look at meanwhile. */
function sharpestChange({ time, observed, explained, step, first, last }) {
  const start = Math.max(first, time[explained[0]] ?? first);
  const jump = (row) => (time[row] > start ? Math.abs(observed[row] - observed[row - 1]) : 0);
  const sharpest = [...time.keys()].reduce((best, row) => (jump(row) > jump(best) ? row : best));
  const middle = time[sharpest] - (STEPS_SHOWN / 2) * step;
  const from = Math.max(Math.min(middle, last - STEPS_SHOWN * step), first);
  return [from, Math.max(Math.min(from + STEPS_SHOWN * step, last), from + step)];
}

/** `timelines` has one for each of the `headings`. The card's `renew` takes newer ones. */
export function modelsCard(headings, timelines, { more, ...options }) {
  const [subjects, peers] = [timelines.map(() => ({})), []];
  function take(latest) {
    const limit = Math.max(...latest.map((timeline) => timeline.limit()));
    latest.forEach((timeline, at) => Object.assign(subjects[at], { timeline, limit }));
    peers.splice(0, Infinity, ...latest);
  }
  take(timelines);
  const span = new Span(timelines[0], sharpestChange, "Sharpest change");
  const panel = (heading, at) =>
    el("div", el("h3", heading), timelineChart(subjects[at], span, peers));
  const card = timelineCard(span, el("div.models", headings.map(panel)), {
    ...options,
    more: [" All models share their scales, and zoom together.", more],
  });
  card.renew = (latest) => {
    take(latest);
    span.renew(latest[0]);
  };
  return card;
}
