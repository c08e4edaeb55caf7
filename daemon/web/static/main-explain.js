// `explain --plot FILE.html`: one forecast.

import { el, fill } from "./dom.js";
import { explanationCards } from "./explanation.js";
import { when } from "./format.js";
import { bar, main } from "./frame.js";
import { jsonPart } from "./parts.js";

const { station, kpi, explanation } = await jsonPart("index");
bar(null, el("span.pulse", "One forecast, explained"));
fill(
  main,
  el("div.heading", el("h1", el("bdi", station), " ", el("span.kpi", kpi))),
  explanationCards(`Why this forecast for ${when(explanation.time)} UTC`, explanation),
);
