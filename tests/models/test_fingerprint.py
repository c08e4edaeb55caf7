import numpy as np
import pytest

from gafcast.models.trained.fingerprint import (
    BAND,
    FEW,
    PROBES,
    Fingerprints,
    _allowances,
    fingerprint,
)

STEP = 1000
FLEET = FEW + 1000  # so that the trees are searched


def moves_of(marks):
    return np.array([list(mark.ljust(PROBES, "1").encode()) for mark in marks], np.int8) - ord("1")


def pairwise(moves, periods, values, start):
    """The rule itself: whether each fingerprint may be of this series."""
    steps = np.diff(periods) // STEP * np.arange(PROBES) // PROBES
    slots = (periods[:, :1] - start + STEP // 2) // STEP + steps
    own = np.sign(np.nan_to_num(np.diff(values, prepend=np.nan, append=np.nan)))
    own = own.take(slots + 1, mode="clip") * (np.diff(steps, prepend=-1) > 0)
    both, as_still = moves * own, (own != 0).sum(1) <= 4 * (moves != 0).sum(1) + 16
    return as_still & ((both < 0).sum(1) < np.maximum(4, 0.05 * (both != 0).sum(1)))


def slots_in(periods, start):
    """The first and last slot within half a step of each period."""
    first, last = (periods - start).T
    return set(zip(-((STEP // 2 - first) // STEP), (last + STEP // 2) // STEP, strict=True))


def neighbours(random, length, ties=0.0):
    """Two of them move the same way at about two steps in three."""
    changes = random.normal(size=length) + random.normal(size=(FLEET, length))
    return np.where(random.random(changes.shape) < ties, 0, changes).cumsum(1)


def test_a_fingerprint_is_the_text_that_model_files_hold():
    assert fingerprint(np.array([1, 2, 2, 0, np.nan])) == "2" * 64 + "1" * 64 + "0" * 64 + "1" * 64


@pytest.mark.parametrize(
    ("length", "ties", "ragged"),
    [(400, 0, False), (90, 0, False), (300, 0.15, False), (300, 0.4, False), (300, 0.05, True)],
)
def test_the_index_suspects_the_same_periods_as_comparing_every_pair(length, ties, ragged):
    random = np.random.default_rng(length)
    fleet = neighbours(random, length, ties)
    fleet[-50:] = fleet[0]  # more of one series than a leaf holds
    late = ragged * random.integers(100, size=FLEET) * (random.random(FLEET) < 0.05)
    phases = ragged * random.choice([0, 100, 500, 900], FLEET, p=[0.88, 0.04, 0.04, 0.04])
    periods = np.c_[late, np.full(FLEET, length - 1)] * STEP + phases[:, None]
    marks = [fingerprint(values[first:]) for values, first in zip(fleet, late, strict=True)]
    prints, moves, suspected = Fingerprints(marks, periods, STEP), moves_of(marks), []
    for row in random.integers(FLEET, size=50):
        changes = np.diff(fleet[row], prepend=0)
        changes[random.random(length) < random.uniform(0, 0.1)] *= -1  # either side of the limit
        values = 7 * changes.cumsum()
        if random.random() < 0.3:
            values = (values / 8).round()
        values[random.random(length) < random.choice([0, 0, 0.1, 0.4])] = np.nan
        first, cut = random.integers(length // 2, size=2) * (random.random(2) < 0.3)
        values = values[first : length - cut]
        start = first * STEP + ragged * random.choice([0, 100, 500, 900])
        expected = periods[pairwise(moves, periods, values, start)]
        assert slots_in(prints.suspected_periods(values, start), start) == slots_in(expected, start)
        suspected.append(len(expected) > 0)
    assert 0 < sum(suspected) < len(suspected)


@pytest.mark.parametrize(("moved", "most"), [(256, 12), (240, 11), (100, 4), (80, 3)])
def test_a_copy_is_found_wherever_its_opposed_moves_fall_until_there_is_one_too_many(moved, most):
    random = np.random.default_rng(moved)
    fleet = random.normal(size=(FLEET, PROBES + 1))
    periods = np.tile([0, PROBES * STEP], (FLEET, 1))
    prints = Fingerprints([fingerprint(values) for values in fleet], periods, STEP)
    for original in fleet[:300]:
        apart = random.integers(1, moved // (most + 1) + 1)  # from one burst to evenly spread
        opposed = (random.integers(moved) + apart * np.arange(most + 1)) % moved
        for count in (most, most + 1):
            changes = np.diff(original[: moved + 1])
            changes[opposed[:count]] *= -1
            assert len(prints.suspected_periods(np.r_[0, changes.cumsum()], 0)) == (count == most)


def test_some_tree_allows_a_copy_at_every_depth():
    """The fleets above are too small for deep trees."""
    random = np.random.default_rng(0)
    for share in random.uniform(0.1, 1.2, 200):
        moves = (random.random(PROBES) < share).astype(np.int8)
        moved = np.flatnonzero(moves)
        opposed = random.choice(moved, max(3, (len(moved) - 1) // 20), replace=False)
        by_band = np.bincount(opposed // BAND, minlength=PROBES // BAND)
        so_far = np.array([np.roll(by_band, -band).cumsum() for band in range(len(by_band))])
        assert (so_far <= _allowances(moves)).all(1).any()


def test_with_too_little_to_go_on_a_period_is_suspected():
    *fleet, unseen = neighbours(np.random.default_rng(0), 300)
    marks, periods = list(map(fingerprint, fleet)), np.tile([0, 299 * STEP], (len(fleet), 1))
    prints = Fingerprints(marks, periods, STEP)
    assert not len(prints.suspected_periods(unseen, 0))
    for values in (np.ones(300), np.full(300, np.nan), unseen[:4]):
        assert len(prints.suspected_periods(values, 0))
    assert len(Fingerprints([*marks[1:], ""], periods, STEP).suspected_periods(unseen, 0))


def test_a_series_that_seldom_moved_resembles_its_copy_and_not_every_other():
    random, period = np.random.default_rng(0), np.array([[0, 299 * STEP]])
    for rare in (np.zeros(300), 1.0 * (np.arange(300) % 200 == 100)):
        prints = Fingerprints([fingerprint(rare)], period, STEP)
        assert len(prints.suspected_periods(7 * rare, 0))
        assert not len(prints.suspected_periods(random.normal(size=300), 0))
