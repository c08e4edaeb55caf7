import sys
from datetime import timedelta
from typing import Any

import msgspec
import numpy as np
from rich.table import Table

from gafcast.daemon.engine.forecaster import INPUT_UNITS
from gafcast.daemon.playback.moment import Moment, choose_series, moment_at
from gafcast.daemon.settings.explain import ExplainSettings
from gafcast.daemon.startup import start_engine
from gafcast.daemon.terminal import explain_first_wait, out, print_notes, printable
from gafcast.daemon.traces import parse_time, read_trace

LISTED = 8  # samples in the table


def main(settings: ExplainSettings) -> None:
    explain_first_wait()
    at = parse_time(settings.at, settings, "--at")
    engine = start_engine(settings, settings.timezone)
    trace = read_trace(settings.files, settings)
    print_notes(trace.notes)
    key = choose_series(trace.keys, settings.station, settings.kpi)
    moment = moment_at(trace.select([key]), engine, at, settings.reference)
    if settings.plot:
        from gafcast.daemon.web.plot import plot_explanation

        plot_explanation(moment.explanation, key, settings.plot)
    if settings.as_json:
        encoded = msgspec.json.encode(_as_json(moment))
        sys.stdout.buffer.write(encoded + b"\n")
    else:
        _describe(moment)


def _as_json(moment: Moment) -> dict[str, Any]:
    explained = msgspec.to_builtins(moment.explanation, enc_hook=lambda array: array.tolist())
    del explained["time"], explained["step"]
    reference = {} if moment.disagreement is None else {"disagreement": moment.disagreement}
    return {**moment.record, **explained, **reference}


def _describe(moment: Moment) -> None:
    record, explanation = moment.record, moment.explanation
    station, kpi = map(printable, moment.key)
    out.print(f"{station} ({kpi}) at {record['time']:%Y-%m-%d %H:%M:%S} UTC", style="bold")
    actual = "" if record["actual"] is None else f" It came to {record['actual']:,.6g}."
    out.print(
        f"{explanation.model} forecast {explanation.forecast:,.6g} "
        f"(90% interval {record['lower']:,.6g} to {record['upper']:,.6g}).{actual}"
    )
    if record["status"] == "warming":
        out.print(f"The window is still warming, with {len(explanation.window)} samples so far.")
    elif record["strength"] is None:
        out.print("The window or its SHAP values are flat, so they have no correlation.")
    else:
        shift = "" if record["shift"] is None else f", and shifted by {record['shift']:.3f}"
        out.print(
            f"It rests on about {record['focus']:.1f} samples. "
            f"The correlation has strength {record['strength']:.3f}{shift}."
        )
    for lag, value in explanation.discounted.items():
        sample = explanation.window[-1 - lag]
        out.print(
            f"The sample at lag {lag} was discounted: {sample:,.6g} was read as {value:,.6g}."
        )

    out.print("", _terms(moment), "", sep="\n")
    space = "the input's units"
    if explanation.space != INPUT_UNITS:
        space = f"{explanation.space} with s = {explanation.scale:.6g}, where 0.01 is about 1%"
    out.print(f"SHAP values: {explanation.method}, in {space}.")
    if moment.disagreement is not None:
        out.print(f"gafcast's own values differ from these by {moment.disagreement:.2%} (L2).")


def _terms(moment: Moment) -> Table:
    """From the base to the output, largest samples first."""
    explanation, table = moment.explanation, Table("", box=None, pad_edge=False)
    for heading in ("Lag", "Sample", "SHAP", "Correlation"):
        table.add_column(heading, justify="right")
    table.add_row("typical level", "", f"{explanation.baseline[0]:,.6g}", f"{explanation.base:.4g}")
    values = explanation.attributions[::-1]
    lags = np.argsort(-np.abs(values), kind="stable")
    for lag in lags[:LISTED].tolist():
        time = moment.record["time"] - timedelta(milliseconds=(lag + 1) * explanation.step)
        r = "" if explanation.correlation is None else f"{explanation.correlation[-1 - lag]:+.3f}"
        sample = f"{explanation.window[-1 - lag]:,.6g}"
        table.add_row(f"{time:%Y-%m-%d %H:%M:%S}", str(lag), sample, f"{values[lag]:+.4g}", r)
    if len(rest := lags[LISTED:]):
        table.add_row(f"{len(rest)} other samples", "", "", f"{values[rest].sum():+.4g}")
    for name, term in explanation.other.items():
        if term:
            table.add_row(name.replace("_", " "), "", "", f"{term:+.4g}")
    forecast = f"{explanation.forecast:,.6g}"
    table.add_row("forecast", "", forecast, f"{explanation.output:.4g}", style="bold")
    return table
