// The span of time that timeline charts show, the buttons that change it, and its place in the address.

import { choice, el, fill } from "./dom.js";
import { DAY, HOUR, stamp, unstamp, when } from "./format.js";
import { amend, here } from "./links.js";
import { known } from "./numbers.js";
import { refusal, requireOneOf } from "./refusal.js";

const FEWEST_STEPS = 10; // that zooming leaves in view
const ZOOM = 2; // times, for a press of + or −
const MOST_LENGTHS = 4; // buttons, beside "All"
const LENGTHS = {
  "3h": 3 * HOUR,
  "24h": DAY,
  "7d": 7 * DAY,
  "30d": 30 * DAY,
  "1y": 365 * DAY,
  all: Infinity,
};
const NO_SPAN = { from: null, until: null, last: null, at: null };

/** A day, or with coarse steps enough of them to fill a chart. */
export const lastDay = ({ first, last, step }) => [
  Math.max(last - Math.max(DAY, 120 * step), first),
  last,
];
export const whole = ({ first, last }) => [first, last];

/** The part of the address that holds the span, for a link that is to keep it. */
export const spanHere = () =>
  Object.fromEntries(Object.keys(NO_SPAN).map((name) => [name, here()[name]]));

const spelled = (time) => `${stamp(time).slice(0, 19).replace(/:00$/, "")}Z`;

function timeIn(place, name) {
  const time = unstamp(place[name] ?? "");
  if (!known(time))
    throw refusal(`In the address, ${name} must be a time, such as 2026-03-10T11:30Z.`);
  return time;
}

/** Shared by the charts in `charts`. */
export class Span {
  /** `home(timeline)` gives the span when the address has none, and `homeName` a button for it. */
  constructor(timeline, home, homeName) {
    Object.assign(this, { timeline, home, homeName, charts: [], notice: el("p.cut") });
    const total = timeline.last - timeline.first;
    const lengths = Object.keys(LENGTHS).filter(
      (name) => LENGTHS[name] < total && LENGTHS[name] >= 2 * FEWEST_STEPS * timeline.step,
    );
    const options = [
      ...(homeName ? [["home", homeName]] : []),
      ...lengths.slice(0, MOST_LENGTHS).map((name) => [name, name.replace(/\d+/, "$& ")]),
      ["all", "All"],
    ];
    this.lengths = choice("Span", options, null, (name) => this.choose(name));
    const button = (text, label, onclick) =>
      el("button", { onclick, "aria-label": label, title: label }, text);
    this.controls = el(
      "div.controls",
      this.lengths,
      el(
        "div.choice",
        button("‹", "Earlier", () => this.pan(-1)),
        button("−", "Zoom out", () => this.scale(ZOOM)),
        button("+", "Zoom in", () => this.scale(1 / ZOOM)),
        button("›", "Later", () => this.pan(1)),
      ),
    );
    this.follow();
  }

  choose(name) {
    const [from, until] = this.range;
    if (name === "home") this.set({});
    else if (name === "all" || until >= this.timeline.last) this.set({ last: name });
    else this.fix(this.around((from + until) / 2, LENGTHS[name]));
  }

  pan(direction) {
    const [from, until] = this.range;
    this.fix(this.around(direction < 0 ? from : until, until - from));
  }

  /** About the middle, or about the newest sample if that is in view. */
  scale(factor) {
    const [{ first, last, step }, [from, until]] = [this.timeline, this.range];
    const length = Math.max((until - from) * factor, FEWEST_STEPS * step);
    if (length >= last - first) this.set({ last: "all" });
    else this.fix(this.around(until >= last ? last : (from + until) / 2, length));
  }

  zoom(from, until) {
    const length = Math.max(until - from, FEWEST_STEPS * this.timeline.step);
    this.fix([(from + until - length) / 2, (from + until + length) / 2]);
  }

  renew(timeline, home = this.home) {
    Object.assign(this, { timeline, home }).follow();
  }

  fix([from, until]) {
    this.set({ from: spelled(from), until: spelled(until) });
  }

  set(place) {
    amend({ ...NO_SPAN, ...place });
    this.follow();
  }

  /** Shows what the address asks for, or else says why not. */
  follow() {
    const [{ first, last }, place] = [this.timeline, here()];
    const asked = this.asked(place);
    const outside = asked && (asked[1] < first || asked[0] > last);
    this.range = asked && !outside ? asked : this.home(this.timeline);
    const named = outside && (place.at ? when(timeIn(place, "at")) : asked.map(when).join(" to "));
    fill(
      this.notice,
      named &&
        `Nothing is kept of ${named} UTC. This is another time: the history runs from ${when(first)} to ${when(last)}.`,
    );
    const [from, until] = this.range;
    const isHome = this.homeName && (!asked || outside);
    const isWhole = from <= first && until >= last;
    const length = Object.keys(LENGTHS).find((name) => LENGTHS[name] === until - from);
    this.lengths.press(isHome ? "home" : isWhole ? "all" : length);
    this.charts.forEach((node) => node.draw());
  }

  asked(place) {
    const { first, last } = this.timeline;
    requireOneOf(place, "last", Object.keys(LENGTHS));
    if (place.last) return [Math.max(last - LENGTHS[place.last], first), last];
    if (place.from || place.until) {
      const range = [timeIn(place, "from"), timeIn(place, "until")];
      if (range[0] >= range[1]) throw refusal("In the address, from must be before until.");
      return range;
    }
    if (!place.at) return null;
    const at = timeIn(place, "at");
    return at < first || at > last ? [at, at] : this.around(at, last - lastDay(this.timeline)[0]);
  }

  /** As near to centred on `middle` as the history allows. */
  around(middle, length) {
    const { first, last } = this.timeline;
    const start = Math.max(Math.min(middle - length / 2, last - length), first);
    return [start, start + length];
  }
}
