"""`gafcast check`: tests what `run` needs, and shows how messages are read. Changes nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gafcast import InputError
from gafcast.daemon.cli.config_file import config_file
from gafcast.daemon.cli.feed_report import FeedReport
from gafcast.daemon.cli.field_guess import guess_fields
from gafcast.daemon.inputs.inventory import read_inventory
from gafcast.daemon.process.terminal import out, printable
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.check import CheckSettings
from gafcast.daemon.state import Store
from gafcast.daemon.stream.broker import Access, Cluster, Record, Writer, peek
from gafcast.daemon.stream.reloads import Reloads
from gafcast.daemon.stream.service import examine, written_topics
from gafcast.daemon.stream.step_check import confirms, latest_cadence
from gafcast.daemon.stream.warm_start import read_history

RECORDS, SECONDS = 50_000, 15  # to read: two steps of a large fleet, or as far as it gets


def main(settings: CheckSettings) -> None:
    access, files = Access(settings), Reloads(settings)
    model = files.model.name if files.model else settings.model
    given = spell(milliseconds(settings.step))
    _say("Settings", f"model {model}, window {settings.window}, step {given}")
    if settings.maintenance:
        _say("Maintenance", f"{len(files.windows):,} windows")
    if settings.inventory:
        _say("Inventory", f"{len(read_inventory(settings.inventory)):,} stations")
    with access.starting():
        with Cluster(access) as cluster, Writer(access):
            user = f" as {settings.sasl_username}" if settings.sasl_username else ""
            _say("Broker", f"{settings.kafka} over {settings.protocol}{user}")
            view, store = examine(settings, cluster, settings.state or Path())
            _say("Topic", f"{settings.topic}; partitions: {view.partitions}")
            missing = [name for name in written_topics(settings) if not cluster.exists(name)]
            _say("Outputs", f"`run` will create {', '.join(missing)}" if missing else "they exist")
            for weakness in cluster.weaknesses(written_topics(settings)):
                _say("Warning", weakness)
        if settings.state:
            _check_state(store)
        held = {number: range(end) for number, end in enumerate(view.ends)}
        records = peek(access, settings.topic, held, SECONDS, max(RECORDS, settings.messages))
        report = FeedReport(records, settings, view.partitions)
        better, best = _better_options(records, settings, report, view.partitions)
        cadence = latest_cadence(access, CheckSettings.of(**settings.typed | better), view.ends)

    for line in (*report.examples(), *report.findings()):
        _say(*line)
    if better:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in better)
        _say("Suggested", f"{flags}, as in the config file below; see that they are right")
    if settings.history:
        matched = len(report.series.intersection(read_history(settings).keys))
        _say("History", f"it matches {matched:,} of {len(report.series):,} series seen")
    if step := cadence.step():
        _say("Cadence", f"a sample every {spell(step)}")
    elif other := cadence.other_step():
        _say("Cadence", f"the samples so far are {spell(other)} apart, so `run` will wait for more")
    else:
        _say("Cadence", "too few steady samples to tell")

    try:
        if fault := report.fault():
            raise InputError(printable(fault))
        confirms(step, settings)
        out.print("No fault found.")
    finally:
        if best.is_readable or not records:
            found = better | ({"step": spell(step)} if step else {})
            _offer_config(settings, found | ({"rekey": True} if best.why_rekey else {}))


def _better_options(
    records: Sequence[Record], settings: CheckSettings, report: FeedReport, partitions: int
) -> tuple[dict[str, Any], FeedReport]:
    """Field options that are guessed, if the messages can be read with them."""
    guess = guess_fields(records, settings)
    if report.is_readable:  # then its series keep their names
        guess = {name: field for name, field in guess.items() if name == "time_field"}
    if guess:
        trial = FeedReport(records, CheckSettings.of(**settings.typed | guess), partitions)
        if trial.is_readable:
            return guess, trial
    return {}, report


def _offer_config(settings: CheckSettings, found: dict[str, Any]) -> None:
    text = config_file({"kafka": "", "topic": "", "state": "state"} | settings.typed | found)
    out.print(f"\n{text}", end="", soft_wrap=True)
    if settings.save_config:
        try:
            with settings.save_config.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"Cannot write {settings.save_config}: {error.strerror}.") from None


def _check_state(store: Store) -> None:
    store.check_writable()
    partitions = {header.partition for header in store.headers()}
    unused = "".join(f"; not used: {name}" for name in store.unused_names()[:5])
    _say("State", f"{store.folder}; partitions with a snapshot: {len(partitions)}{unused}")


def _say(subject: str, finding: str) -> None:
    out.print(f"{subject:<12} {printable(finding)}", soft_wrap=True)
