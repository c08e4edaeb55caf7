"""Starts one daemon: checks all that can be wrong, then joins the group and runs the loop."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from gafcast import InputError
from gafcast.daemon.engine.engine import Engine
from gafcast.daemon.engine.samples import Samples
from gafcast.daemon.inputs.formats import REASONS, Decoder
from gafcast.daemon.inputs.startup import series_that_fit
from gafcast.daemon.network import Digester, NetworkStage
from gafcast.daemon.outputs import Destinations, open_outputs
from gafcast.daemon.outputs.wire import as_messages
from gafcast.daemon.settings.base import milliseconds, spell
from gafcast.daemon.settings.run import RunSettings, StreamSettings
from gafcast.daemon.state import Source, Store
from gafcast.daemon.stream.broker import Access, Cluster, Reader, Tail, TopicView, Writer
from gafcast.daemon.stream.jobs import Job
from gafcast.daemon.stream.loop import Loop
from gafcast.daemon.stream.moves import MoveLog
from gafcast.daemon.stream.network_job import NetworkJob
from gafcast.daemon.stream.rejects import RejectTopic
from gafcast.daemon.stream.rekey import Rekey
from gafcast.daemon.stream.reloads import Reloads
from gafcast.daemon.stream.room import Room
from gafcast.daemon.stream.services import Services
from gafcast.daemon.stream.signals import Signals
from gafcast.daemon.stream.topic_watcher import TopicWatcher
from gafcast.daemon.stream.topics import DIGESTS, MOVES, ordered_topics, output_topics
from gafcast.daemon.stream.warm_start import WarmStart
from gafcast.daemon.web.server import serve
from gafcast.models.runtime.durations import DAY

log = logging.getLogger(__name__)

DIGESTS_KEPT = 3 * DAY  # enough for a network stage with no snapshot to learn its pools again
MOVES_BYTES = 16 << 30  # kept: a million series may move at once, but not fill a broker's disk


def run_daemon(
    settings: RunSettings, access: Access, signals: Signals, peers: Sequence[str] = ()
) -> None:
    if settings.files and not settings.history:
        log.warning("Files are read only after --history, so %s is ignored.", settings.files[0])
    reloads = Reloads(settings)
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(access))
        with access.starting():
            input_view, view, store = _prepare(settings, cluster)

        monitor = stack.enter_context(serve(settings, settings.state, peers))
        for reason in REASONS:
            monitor.status.reject(reason, 0)
        log.info("Serving /metrics and the page on %s", monitor.url)
        _compile(reloads.new_engine(), milliseconds(settings.step))
        warm_start = WarmStart(settings, reloads.model) if settings.history else None

        signals.starting = False
        watcher = stack.enter_context(TopicWatcher(cluster, settings.keyed_topic, view))
        writer = stack.enter_context(Writer(access))
        moves_topic = f"{settings.topic}.{MOVES}"
        moves = MoveLog(
            stack.enter_context(Tail(access, moves_topic)), writer, moves_topic, store.source
        )
        log.info("Joining the group %s, to read %s.", settings.group_name, settings.topic)
        reader = stack.enter_context(Reader(access, settings.keyed_topic, settings.group_name))
        services = Services(
            settings=settings,
            new_engine=reloads.new_engine,
            decoder=Decoder(settings),
            outputs=stack.enter_context(open_outputs(Destinations(settings, writer))),
            sender=writer,
            rejects=RejectTopic(writer, settings.topic, settings.keyed_topic),
            store=store,
            monitor=monitor,
            topic_watcher=watcher,
            room=_room(settings, reloads.new_engine()),
            warm_start=warm_start,
        )
        digests = stack.enter_context(Tail(access, f"{settings.topic}.{DIGESTS}"))
        jobs: list[Job] = [NetworkJob(services, reloads, digests, reader)]
        if settings.rekey:
            of_input = stack.enter_context(TopicWatcher(cluster, settings.topic, input_view))
            tail = stack.enter_context(Tail(access, settings.topic))
            jobs.append(Rekey(services, of_input, tail, reader, writer))
        Loop(services, access, reader, writer, reloads, signals, moves, jobs).run()
    log.info("Stopped.")


def examine(settings: StreamSettings, cluster: Cluster, state: Path) -> tuple[TopicView, Store]:
    """The input topic and its state. Raises `InputError` if the topics cannot be used."""
    topic, view = settings.topic, cluster.look(settings.topic)
    if view is None:
        raise InputError(
            f"There is no topic {topic} on {settings.kafka}. Check --topic; "
            "`gafcast run` never creates its input, though `gafcast feed` does."
        )
    cluster.require(topic, "READ")
    for output in output_topics(topic):
        cluster.require(output, "WRITE")
    for shared in ordered_topics(topic) + [settings.keyed_topic] * settings.rekey:
        cluster.require(shared, "WRITE")
        cluster.require(shared, "READ")
    step = spell(milliseconds(settings.step))
    keyed = cluster.look(settings.keyed_topic) if settings.rekey else view
    names = cluster.identity(), settings.keyed_topic, keyed.id if keyed else None
    source = Source(*names, settings.group_name, settings.window, step)
    return view, Store(state, source)


def written_topics(settings: StreamSettings) -> list[str]:
    keyed = [settings.keyed_topic] if settings.rekey else []
    return output_topics(settings.topic) + ordered_topics(settings.topic) + keyed


def _prepare(settings: RunSettings, cluster: Cluster) -> tuple[TopicView, TopicView, Store]:
    """Makes the topics and the state folder. Returns the input, the keyed topic and its state."""
    view, store = examine(settings, cluster, settings.state)
    store.prepare()
    count = max(view.partitions, settings.workers) if settings.rekey else view.partitions
    created = cluster.create(output_topics(settings.topic), count)
    created += cluster.create(
        [f"{settings.topic}.{MOVES}"], 1, {"retention.bytes": str(MOVES_BYTES)}
    )
    created += cluster.create(
        [f"{settings.topic}.{DIGESTS}"], 1, {"retention.ms": str(DIGESTS_KEPT)}
    )
    keyed = view
    if settings.rekey:
        # Its records keep their timestamps, and a lost snapshot is rebuilt from them.
        created += cluster.create([settings.keyed_topic], count, cluster.retention(settings.topic))
        store = examine(settings, cluster, settings.state)[1]
        store.headers()
        keyed = cluster.look(settings.keyed_topic) or view
    for topic in created:
        log.info("Created the topic %s.", topic)
    for weakness in cluster.weaknesses(written_topics(settings)):
        log.warning("%s", weakness)
    return view, keyed, store


def _room(settings: RunSettings, engine: Engine) -> Room:
    room = Room(settings.max_series, series_that_fit(engine, settings.workers))
    if not settings.max_series:
        log.info("There is memory for %s series.", f"{room.in_all:,}")
    return room


def _compile(engine: Engine, step: int) -> None:
    """Before joining, so that the first records do not wait and the group does not either."""
    log.info("Loading the engine. The first time, it compiles for about 20 seconds.")
    began, count = time.monotonic(), engine.settings.window + 2
    series = engine.admit([("", "")] * count)
    values = 2 + np.sin(np.arange(count))
    samples = Samples(series, np.arange(1, count + 1) * step, values)
    output = engine.step(samples)
    NetworkStage(step, {}).take(Digester(engine, step).digest(samples, output, ()))
    as_messages(output.forecasts.frame())
    engine.explain(0)
    log.debug("The engine was ready in %.1f s.", time.monotonic() - began)
