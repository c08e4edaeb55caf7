"""From format 1: the engine's own stages."""

import numpy as np

from gafcast.daemon.state.migrations.saved import SavedState


def migrate(saved: SavedState) -> None:
    saved.move("rota.series", "explain_schedule.series")
    saved.rename("explain_schedule.series", turn="offset")
    _grid(saved)
    _silence(saved)
    _scores(saved)
    saved.facts["engine"]["ratios"] = []
    # A series with a past is not taken for a counter on the strength of one smooth morning.
    evidence = np.ones(len(saved.arrays["grid.series"]), [("ever_fell", "?")])
    saved.put("kinds.series", evidence=evidence)


def _grid(saved: SavedState) -> None:
    """The ring of measured slots becomes two bits a slot, oldest first. No sample is pending."""
    measured, heads = saved.arrays.pop("grid.measured"), saved.take("grid.series", "head")
    for head in np.unique(heads).tolist():
        measured[heads == head] = np.roll(measured[heads == head], -head - 1, axis=1)
    padded = np.pad(measured.view(np.uint8), ((0, 0), (0, -measured.shape[1] % 4)))
    first, second, third, fourth = np.split(padded, 4, axis=1)
    saved.arrays["grid.marks"] = first | second << 2 | third << 4 | fourth << 6
    saved.rename("grid.series", astray="off_phase")
    for rule_replaced in ("before_jump", "stranded"):
        saved.take("grid.series", rule_replaced)


def _silence(saved: SavedState) -> None:
    deliveries = saved.arrays["silence.deliveries"]
    incident = np.zeros(len(deliveries), [("since", "i8"), ("phase", "u1")])
    incident["since"] = deliveries["newest"] + deliveries["step"]
    incident["phase"] = saved.take("silence.deliveries", "silent")
    repeated = (saved.arrays["scorecard.scores"]["forecasts"] > 1) | (incident["phase"] > 0)
    rounds = np.where(deliveries["age"] > 0, 3 * repeated, 0)
    saved.put("silence.deliveries", incident=incident, repeated=repeated, rounds=rounds)


def _scores(saved: SavedState) -> None:
    """The running means stand in for a block of 240 errors."""
    scores = saved.arrays["scorecard.scores"]
    means = np.column_stack([scores["recent_error"], scores["recent_baseline_error"]])
    current = scores["scored"][:, None] % 240
    before = np.where(scores["scored"][:, None] < 240, 0, 240)
    saved.put("scorecard.scores", block=means * current, block_before=means * before)
