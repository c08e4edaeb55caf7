"""`gafcast explain`: the forecast that a replay makes for one time, explained."""

from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
from rich.table import Table

from gafcast.daemon.inputs.startup import start_engine
from gafcast.daemon.inputs.traces import parse_time, read_trace
from gafcast.daemon.playback.moment import ExplainedForecast, choose_series, moment_at
from gafcast.daemon.process.destinations import IMAGES, PAGES, check_destination, print_json
from gafcast.daemon.process.terminal import explain_first_wait, out, print_notes, printable
from gafcast.daemon.settings.explain import ExplainSettings

LISTED = 8  # samples in the table
LARGEST_IN_FULL = 1e15  # past this, a float has no units digit to speak of


def main(settings: ExplainSettings) -> None:
    check_destination("--plot", settings.plot, IMAGES + PAGES)
    explain_first_wait()
    at = parse_time(settings.at, settings, "--at")
    engine = start_engine(settings, settings.timezone)
    trace = read_trace(settings.files, settings)
    print_notes(trace.notes)
    key, sources = choose_series(trace.keys, settings.ratios, settings.station, settings.kpi)
    moment = moment_at(trace.select(sources), key, engine, at, settings.reference)
    if settings.plot:
        from gafcast.daemon.web.plot import plot_explanation

        plot_explanation(moment.explanation, key, settings.plot)
    if settings.as_json:
        print_json(_as_json(moment))
    else:
        _describe(moment)


def _as_json(moment: ExplainedForecast) -> dict[str, Any]:
    explained = asdict(moment.explanation)
    del explained["time"], explained["step"]
    if moment.disagreement is not None:
        explained["disagreement"] = moment.disagreement
        explained["correlation_disagreement"] = moment.correlation_disagreement
    return moment.record | explained


def _describe(moment: ExplainedForecast) -> None:
    record, explanation = moment.record, moment.explanation
    station, kpi = map(printable, moment.key)
    say = partial(out.print, soft_wrap=True)
    say(f"{station} ({kpi}) at {record['time']:%Y-%m-%d %H:%M:%S} UTC", style="bold")
    forecast, lower, upper = (_number(record[name]) for name in ("forecast", "lower", "upper"))
    actual = "" if record["actual"] is None else f" It came to {_number(record['actual'])}."
    say(f"{explanation.model} forecast {forecast} (90% interval {lower} to {upper}).{actual}")
    if record["status"] == "warming":
        say(f"The window is still warming, with {len(explanation.window)} samples so far.")
    elif record["strength"] is None:
        say("The window or its SHAP values are flat, so they have no correlation.")
    else:
        shift = "" if record["shift"] is None else f", and shifted by {record['shift']:.3f}"
        say(f"It rests on about {record['focus']:.1f} samples.")
        say(f"The correlation has strength {record['strength']:.3f}{shift}.")
    for lag, value in explanation.discounted.items():
        sample = _number(explanation.window[-1 - lag])
        say(f"The sample at lag {lag} was discounted: {sample} was read as {_number(value)}.")

    out.print("", _terms(moment), "", sep="\n")
    space = "the input's units"
    if explanation.scale is not None:
        scale = _number(explanation.scale)
        space = f"{explanation.space} with s = {scale}, where 0.01 is about 1%"
    say(f"SHAP values: {explanation.method}, in {space}.")
    if moment.disagreement is not None:
        say(f"gafcast's own values differ from these by {moment.disagreement:.2%} (L2).")
    if (gap := moment.correlation_disagreement) is not None:
        say(f"The correlation is by pyts and scipy. gafcast's differs by {gap:.1g} at most.")


def _terms(moment: ExplainedForecast) -> Table:
    """From the base to the output, largest samples first."""
    explanation, table = moment.explanation, Table("", box=None, pad_edge=False)
    for heading in ("Lag", "Sample", "SHAP", "Correlation"):
        table.add_column(heading, justify="right")
    table.add_row(
        "typical level", "", _number(explanation.baseline[0]), _number(explanation.base, 4)
    )
    values = explanation.attributions[::-1]
    lags = np.argsort(-np.abs(values), kind="stable")
    for lag in lags[:LISTED].tolist():
        time = moment.record["time"] - timedelta(milliseconds=(lag + 1) * explanation.step)
        r = "" if explanation.correlation is None else f"{explanation.correlation[-1 - lag]:+.3f}"
        sample = _number(explanation.window[-1 - lag])
        table.add_row(f"{time:%Y-%m-%d %H:%M:%S}", str(lag), sample, _term(values[lag]), r)
    if len(rest := lags[LISTED:]):
        table.add_row(f"{len(rest)} other samples", "", "", _term(values[rest].sum()))
    for name, term in explanation.other.items():
        if term:
            table.add_row(name.replace("_", " "), "", "", _term(term))
    forecast, output = _number(explanation.forecast), _number(explanation.output, 4)
    table.add_row("forecast", "", forecast, output, style="bold")
    return table


def _number(value: float, digits: int = 6, sign: str = "") -> str:
    """Large values in full, 57,528,012, since a column of exponents is hard to compare."""
    whole = 10 ** (digits - 1) <= abs(value) < LARGEST_IN_FULL
    return format(value, f"{sign},.0f" if whole else f"{sign},.{digits}g")


def _term(value: float) -> str:
    return _number(value, 4, "+")
