"""Plays a trace into an output folder: what `replay` and `demo` both do."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gafcast import InputError
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.observer import Observer
from gafcast.daemon.inputs.traces import Trace
from gafcast.daemon.outputs import Destinations, open_outputs
from gafcast.daemon.outputs.event_file import EVENTS, PROBLEMS
from gafcast.daemon.playback.actuals import ActualsJoiner
from gafcast.daemon.playback.files import write_csv, write_parquet
from gafcast.daemon.playback.player import Player
from gafcast.daemon.process.destinations import writing
from gafcast.daemon.process.terminal import print_notes, progress
from gafcast.daemon.settings.replay import OutputSettings

SUMMARY, REPORT, OPENMETRICS = "summary.json", "report.html", "metrics.om"
_OUTPUTS = ("forecasts.parquet", "forecasts.csv", PROBLEMS, EVENTS, SUMMARY, REPORT, OPENMETRICS)


def play_into_folder(
    trace: Trace, engine: Engine, settings: OutputSettings, watchers: Sequence[Observer] = ()
) -> dict[str, Any]:
    """Returns the summary. The folder keeps its earlier results unless this replay completes."""
    with _drafts(settings.out) as folder, ExitStack() as files:
        if settings.format == "csv":
            ascii_only = all((station + kpi).isascii() for station, kpi in trace.keys)
            write = partial(write_csv, folder / "forecasts.csv", ascii_only)
        else:
            write = partial(write_parquet, folder / "forecasts.parquet")
        actuals = files.enter_context(ActualsJoiner(write))
        observers = [
            actuals,
            files.enter_context(open_outputs(Destinations(settings, None, folder))),
        ]
        if settings.openmetrics:
            from gafcast.daemon.metrics.openmetrics import OpenMetricsFile

            observers.append(metrics := OpenMetricsFile(folder / OPENMETRICS, settings))
        if not settings.no_report:
            from gafcast.daemon.web.report import Report

            observers.append(report := Report(folder / REPORT))

        player = Player(trace, engine, [*observers, *watchers])
        with progress("Replaying", trace.size) as advance:
            player.play(settings.speed, advance)
        summary = player.summary()
        (folder / SUMMARY).write_text(json.dumps(summary, indent=1, ensure_ascii=False), "utf-8")
        if settings.openmetrics:
            metrics.close()
        if not settings.no_report:
            report.close(summary)
    return summary


def refuse_to_overwrite(inputs: Sequence[Path], out: Path) -> None:
    outputs = {(out / name).resolve() for name in _OUTPUTS}
    for path in inputs:
        if path.resolve() in outputs or path.resolve() == out.resolve():
            raise InputError(
                f"--out {out} would mix results with the input {path}. Choose another."
            )


@contextmanager
def _drafts(out: Path) -> Iterator[Path]:
    try:
        out.mkdir(parents=True, exist_ok=True)
        drafts = TemporaryDirectory(dir=out, prefix=".unfinished-")
    except OSError as error:
        raise InputError(f"--out: cannot write to the folder {out}: {error.strerror}") from None
    with drafts as folder, writing(out):
        yield Path(folder)
        stale = [n for n in _OUTPUTS if (out / n).exists() and not Path(folder, n).exists()]
        print_notes(f"{out / name} is from an earlier replay" for name in stale)
        for draft in Path(folder).iterdir():
            draft.replace(out / draft.name)
