"""The commands of docs/new-model.md: train on the topic, shadow, promote, roll back."""

import json
import shlex
import subprocess

import numpy as np

from gafcast.models import load_model
from tests.commands import gafcast
from tests.daemon.stream.daemons import sample
from tests.daemon.stream.test_reloads import reloads
from tests.manual import ROOT, blocks
from tests.networks import WINDOW, trained


def test_a_retrained_shadow_wins_and_is_promoted_with_no_forecast_lost(
    topic, run, broker, tmp_path, monkeypatch
):
    train, shadow, promote, roll_back = blocks(ROOT / "docs/new-model.md", "sh")
    monkeypatch.chdir(tmp_path)
    trained("dlinear").save(served := tmp_path / "served.safetensors")
    config = {"kafka": topic.address, "topic": topic.name, "model": served.name, "window": WINDOW}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in config.items())
    (tmp_path / "gafcast.toml").write_text("".join(lines))
    values = np.tile([100, 160, 120, 60], 200) * np.random.default_rng(0).lognormal(0, 0.03, 800)
    sent = [sample("A", slot, value) for slot, value in enumerate(values.tolist())]
    topic.send([*sent[:600], sent[5] | {"value": 1}, {"station": "A"}])

    notes = gafcast(*shlex.split(train)[1:], *broker.flags).stderr
    assert "read 601 samples" in notes
    assert "left out 1 for no_value" in notes
    new_file = shlex.split(shadow)[-1]
    old, new = load_model(served).version, load_model(new_file).version

    daemon = run(topic, model=served.name, shadow=new_file, window=WINDOW, backlog="30d").drain()
    assert daemon.metric("gafcast_shadow_info", digest=new, outcome="better") == 1
    for count, (commands, part) in enumerate([(promote, sent[600:700]), (roll_back, sent[700:])]):
        subprocess.run(["sh", "-ec", commands], check=True)
        reloads(daemon, "done", count + 1)
        topic.send(part)
        daemon.drain()
    versions = [each["model_version"] for each in topic.read("forecasts")]
    assert versions == [None] * (WINDOW - 1) + [old] * (601 - WINDOW) + [new] * 100 + [old] * 100
