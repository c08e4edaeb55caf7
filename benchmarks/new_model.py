"""A model trained on one regime meets another, through a real broker: drift, shadow, promotion.

The regime is real: PobleSec's `down`. From day 16 its collector is made to average 5 samples.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.networks import barcelona, options
from deploy.local_kafka import LocalKafka
from gafcast.models.runtime.durations import DAY
from gafcast.models.training.recipes import recipe_for
from gafcast.models.training.trainer import train
from tests.commands import gafcast
from tests.daemon.stream.daemons import Broker, Running
from tests.kafka_rig import Topic

CHANGE, RETRAIN, JUDGE, END = 16, 22, 24, 27  # days
AVERAGED = 5


def main(data: Path, folder: Path, broker: Broker) -> None:
    history = barcelona(data)[-1]
    day, values = DAY // history.step, history.values.copy()
    smooth = np.convolve(values, np.full(AVERAGED, 1 / AVERAGED))[: len(values)]
    values[CHANGE * day :] = smooth[CHANGE * day :]
    sent = [
        {"station": "PobleSec", "time": history.start + slot * history.step, "value": value}
        for slot, value in enumerate(values[: END * day].tolist())
    ]
    served, new = folder / "served.safetensors", folder / "new.safetensors"
    before = history._replace(values=values[: CHANGE * day])
    train([before], "dlinear", recipe_for("dlinear")).model.save(served)
    settings = {"model": str(served), "step": "2m", "state": folder / "state", "backlog": "9999d"}

    with Topic(broker.address, 1, {}) as topic:
        topic.send(sent[: RETRAIN * day])
        with Running(topic, broker, **settings) as daemon:
            daemon.drain().stop()
        drifts = [event for event in topic.read("events") if event["kind"] == "drift"]
        drift = next(event for event in drifts if event["station"] == "PobleSec")
        changed = np.datetime64(sent[CHANGE * day]["time"], "ms").astype("datetime64[m]")
        print(f"The samples change at {changed}. At {drift['time']}: {drift['summary']}")

        source = "--kafka", broker.address, "--topic", topic.name, "--from", drift["since"]
        print(gafcast("train", *source, "--model", "dlinear", "--out", new).stdout)
        with Running(topic, broker, shadow=str(new), **settings) as daemon:
            topic.send(sent[RETRAIN * day : JUDGE * day])
            daemon.drain()
            ratio = daemon.metric("gafcast_fleet_shadow_relative_error")
            better = daemon.metric("gafcast_shadow_info", outcome="better")
            print(f"The shadow has {ratio:.2f} of the error, and is judged better: {bool(better)}.")

            shutil.copy(new, served)
            for start in range(JUDGE * day, END * day, day // 24):  # it reloads meanwhile
                topic.send(sent[start : start + day // 24])
                daemon.drain()
            daemon.stop()
        forecasts = topic.read("forecasts")
    versions = [each["model_version"] for each in forecasts]
    counts = {version: versions.count(version) for version in dict.fromkeys(versions)}
    times = {each["time"] for each in forecasts}
    print(f"{len(sent):,} samples gave {len(times):,} distinct forecasts. By version: {counts}")


if __name__ == "__main__":
    given = options(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch, LocalKafka(Path(scratch, "kafka")) as kafka:
        main(given.data, Path(scratch), Broker(kafka.address, mock=False))
