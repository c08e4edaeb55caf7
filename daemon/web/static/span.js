// The span of time that timeline charts show, and the buttons that change it.

import { choice, el } from "./dom.js";
import { DAY, HOUR } from "./format.js";
import { known } from "./numbers.js";

const FEWEST_STEPS = 10; // that zooming leaves in view
const LENGTHS = [
  [3 * HOUR, "3 h"],
  [DAY, "24 h"],
  [7 * DAY, "7 d"],
  [30 * DAY, "30 d"],
  [365 * DAY, "1 y"],
];

/** A day, or with coarse steps enough of them to fill a chart. */
export const lastDay = ({ first, last, step }) => [
  Math.max(last - Math.max(DAY, 120 * step), first),
  last,
];
export const whole = ({ first, last }) => [first, last];

/** Shared by the charts in `charts`. */
export class Span {
  /** `home(timeline)` gives the usual span, and `homeName` a button for it. `at` starts elsewhere. */
  constructor(timeline, home, { homeName, at } = {}) {
    Object.assign(this, { timeline, home, charts: [], range: home(timeline), follow: home });
    const total = timeline.last - timeline.first;
    const lengths = LENGTHS.filter(
      ([length]) => length < total && length >= 2 * FEWEST_STEPS * timeline.step,
    );
    const options = [
      ...(homeName ? [["home", homeName]] : []),
      ...lengths.slice(0, 4),
      [Infinity, "All"],
    ];
    const [from, until] = this.range;
    const pressed = homeName ? "home" : until - from >= total ? Infinity : until - from;
    this.lengths = choice("Span", options, pressed, (length) => this.choose(length));
    this.reset = () => {
      this.lengths.press(pressed);
      this.choose("home");
    };
    const pan = (direction, text, label) =>
      el("button", { onclick: () => this.pan(direction), "aria-label": label, title: label }, text);
    this.controls = el(
      "div.controls",
      this.lengths,
      el("div.choice", pan(-1, "‹", "Earlier"), pan(1, "›", "Later")),
    );
    if (!known(at)) return;
    const length = timeline.last - lastDay(timeline)[0];
    this.lengths.press(length);
    this.show(() => this.inside(at - length / 2, length));
  }

  choose(length) {
    const [from, until] = this.range;
    const atEnd = until >= this.timeline.last;
    if (length === "home") this.show(this.home);
    else if (atEnd || length === Infinity)
      this.show(({ first, last }) => [Math.max(last - length, first), last]);
    else this.show(() => this.inside((from + until - length) / 2, length));
  }

  pan(direction) {
    const [from, until] = this.range;
    const range = this.inside(from + (direction * (until - from)) / 2, until - from);
    this.show(() => range);
  }

  zoom(from, until) {
    const length = Math.max(until - from, FEWEST_STEPS * this.timeline.step);
    this.lengths.press(null);
    this.show(() => [(from + until - length) / 2, (from + until + length) / 2]);
  }

  renew(timeline, home = this.home) {
    const follow = this.follow === this.home ? home : this.follow;
    Object.assign(this, { timeline, home }).show(follow);
  }

  inside(from, length) {
    const { first, last } = this.timeline;
    const start = Math.max(Math.min(from, last - length), first);
    return [start, start + length];
  }

  /** `follow(timeline)` gives the span, now and whenever the timeline has grown. */
  show(follow) {
    this.follow = follow;
    this.range = follow(this.timeline);
    this.charts.forEach((node) => node.draw());
  }
}
