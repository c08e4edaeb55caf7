"""Tells a series from a copy of one that was trained on, whatever its name, units or rounding.

A fingerprint is whether the series rose or fell, at evenly spread steps of its trained period.

Those of one period are searched as trees, which miss no copy. The probes form a ring of bands, and
the few opposed moves that a copy may have are shared out among the bands as allowances. A copy
keeps within the total, so going round from one of the bands it is never over the allowance so far
(the cycle lemma). There is a tree from each band, and a branch is dropped once it is over.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gafcast.models.runtime.arrays import Floats, Ints, Record, Records, fields
from gafcast.models.runtime.compiled import allocating, subroutine

PROBES = 256  # steps; a tenth of the period still holds enough to tell two series apart
WORDS = PROBES // 64
# A copy never moves against its original, bar a corrected sample. Neighbours often do.
LEAST_OPPOSED = 4  # probes
LEAST_OPPOSED_SHARE = 0.05  # of the probes at which both series moved
# Nor does it move far more often. Without this, one flat counter would resemble every series.
MOST_MOVES, SPARE_MOVES = 4, 16  # times its original's, and beyond that

# These change how long a search takes, and never what it finds.
BAND = 16  # probes; under 1 / LEAST_OPPOSED_SHARE, so that a first band seldom allows any opposed
BANDS = PROBES // BAND
FULL_BAND = 0.75  # of the moves in the fullest band; a tree from an emptier one drops too little
LEAF = 8  # fingerprints; to split so few would take longer than to compare them
# Rows that did not move are put with both the falls and the rises, which saves visiting a third
# branch, if they are at most this share of either, and until a tree holds so many times its rows.
FEW_TIES, MOST_GROWTH = 0.25, 3.0
FEW = 4096  # fingerprints, which are compared in about the time that it takes to search the trees
DETOUR = 6  # fingerprints that are compared in order, in the time that a tree leads to one

_NEITHER = ord("1")  # as text, a fall is 0 and a rise is 2
_BITS = fields(rose=("u8", WORDS), fell=("u8", WORDS), most_moves="i8")
_PROBED = fields(moves=("i1", PROBES), rose=("u8", WORDS), fell=("u8", WORDS), moved="i8")
# A branch parts at `depth` probes from its tree's band, into three from `child` on: the rows that
# fell, did neither, and rose. A leaf has no child, and its rows are `leaves[left:right]`.
_BRANCH = fields(left="i4", right="i4", depth="i4", child="i4")


def fingerprint(values: Floats) -> str:
    """`values` run from the first sample trained on to the last."""
    slots = (len(values) - 1) * np.arange(PROBES) // PROBES
    return (_moves(values)[slots] + _NEITHER).tobytes().decode()


class _Index(NamedTuple):
    """A row for each fingerprint, by period. Rows whose periods are seconds apart are a group."""

    firsts: Ints  # milliseconds
    lengths: Ints  # steps
    bits: Records
    edges: Ints  # the row at which each group begins, and the end of the last
    leaves: Ints
    branches: Records  # the roots come first, as [groups, BANDS]


class Fingerprints:
    """Of many series at one step, each with its first and last time."""

    def __init__(self, marks: Sequence[str], periods: Ints, step: int) -> None:
        firsts, lengths = periods[:, 0], (periods[:, 1] - periods[:, 0]) // step
        rows = np.lexsort((firsts, lengths))
        firsts, lengths = firsts[rows], lengths[rows]
        self._periods, self._step = periods[rows], step
        joined = "".join(marks[row].ljust(PROBES, chr(_NEITHER)) for row in rows)
        text = np.frombuffer(joined.encode(), np.int8).reshape(-1, PROBES)
        bits = np.empty(len(rows), _BITS)
        for name, side in (("rose", text > _NEITHER), ("fell", text < _NEITHER)):
            bits[name] = np.packbits(side, 1, "little").view("<u8")
        moved = np.where([bool(marks[row]) for row in rows], (text != _NEITHER).sum(1), PROBES)
        bits["most_moves"] = MOST_MOVES * moved + SPARE_MOVES
        new = np.r_[True, (np.diff(lengths) != 0) | (np.diff(firsts // step) != 0)]
        edges = np.flatnonzero(np.r_[new, True])
        leaves, branches = _grow(np.ascontiguousarray(text.T) - _NEITHER, edges)
        self._index = _Index(firsts, lengths, bits, edges, leaves, branches.view(_BRANCH).ravel())

    def suspected_periods(self, values: Floats, start: int) -> Ints:
        """Of those that this is not plainly different from. With too little to go on, it is not.

        Of periods that hold the same slots of `values`, one stands for the rest.
        """
        probed = np.empty(1, _PROBED)  # a loop would free its own while the record was in use
        return self._periods[_suspects(self._index, _moves(values), start, self._step, probed)]


def _moves(values: Floats) -> NDArray[np.int8]:
    """1 for a rise after each slot and -1 for a fall. 0 for neither, a gap, or the last slot."""
    then = np.append(values[1:], np.nan)
    moves: NDArray[np.int8] = (then > values).astype(np.int8) - (then < values)
    return moves


@allocating
def _grow(moves: NDArray[np.int8], edges: Ints) -> tuple[Ints, Ints]:
    """From [PROBES, rows], the leaves' rows, and a row of _BRANCH's fields for each branch."""
    leaves, branches = [np.int32(0) for _ in range(0)], [(0, 0, 0, 0)] * (len(edges) - 1) * BANDS
    everyone = np.arange(edges[-1], dtype=np.int32)
    stack = [
        (group * BANDS + band, band, 0, 1.0, everyone[edges[group] : edges[group + 1]])
        for group in range(len(edges) - 1)
        for band in range(BANDS if edges[group + 1] - edges[group] > FEW else 0)
    ]
    while stack:
        at, band, depth, growth, rows = stack.pop()
        if len(rows) <= LEAF or depth == PROBES:
            branches[at] = len(leaves), len(leaves) + len(rows), depth, 0
            leaves.extend(rows)
            continue
        own = moves[(band * BAND + depth) % PROBES][rows]
        fell, tied, rose = rows[own < 0], rows[own == 0], rows[own > 0]
        if max(len(fell), len(tied), len(rose)) == len(rows):
            stack.append((at, band, depth + 1, growth, rows))
            continue
        if 0 < len(tied) <= FEW_TIES * min(len(fell), len(rose)) and growth < MOST_GROWTH:
            growth *= 1 + len(tied) / len(rows)
            fell, tied, rose = rows[own <= 0], rows[:0], rows[own >= 0]
        branches[at] = 0, 0, depth, len(branches)
        for part in (fell, tied, rose):
            stack.append((len(branches), band, depth + 1, growth, part))
            branches.append((0, 0, 0, 0))
    return np.array(leaves), np.array(branches, np.int32)


@allocating
def _suspects(
    index: _Index, moves: NDArray[np.int8], start: int, step: int, probed: Records
) -> list[int]:
    """One suspect, if there is any, from each run of a group's rows that begin at the same slot."""
    found = [0 for _ in range(0)]
    for group in range(len(index.edges) - 1):
        low, end = index.edges[group], index.edges[group + 1]
        while low < end:
            slot, late = divmod(index.firsts[low] - start + step // 2, step)
            # A period that begins just between two slots holds both, so it is a run of its own.
            limit = index.firsts[low] + (step - late if late else 1)
            high = low + np.searchsorted(index.firsts[low:end], limit)
            _probe(moves, slot, index.lengths[low], probed[0])
            row = _search(index, group, low, high, probed[0])
            if row >= 0:
                found.append(row)
            low = high
    return found


@subroutine
def _probe(moves: NDArray[np.int8], first: int, length: int, probed: Record) -> None:
    """Fills `probed` for the period of `length` steps from the slot `first`."""
    before, probed.moved = -1, 0
    for word in range(WORDS):
        rose = fell = np.uint64(0)
        for bit in range(64):
            slot = first + length * (64 * word + bit) // PROBES
            # In a short period some probes share a step, which counts once.
            move = moves[slot] if 0 <= slot < len(moves) and slot != before else 0
            probed.moves[64 * word + bit], before = move, slot
            rose |= np.uint64(move > 0) << np.uint64(bit)
            fell |= np.uint64(move < 0) << np.uint64(bit)
        probed.rose[word], probed.fell[word] = rose, fell
        probed.moved += _count(rose | fell)


@subroutine
def _search(index: _Index, group: int, low: int, high: int, probed: Record) -> int:
    """A suspect among the group's rows from `low` to `high`, or -1."""
    if high - low > FEW:
        allowed = _allowances(probed.moves)
        stack = [(band, group * BANDS + band, 0) for band in range(BANDS) if allowed[band, 0] >= 0]
        # Amid many ties or gaps few branches are dropped, and it is quicker to compare every row.
        effort = FEW + (high - low) // DETOUR
        while stack and effort > 0:
            band, at, opposed = stack.pop()
            branch = index.branches[at]
            if branch.child:
                effort -= LEAF
                own = probed.moves[(band * BAND + branch.depth) % PROBES]
                for move in range(-1, 2):
                    total = opposed + (move * own < 0)
                    if total <= allowed[band, branch.depth // BAND]:
                        stack.append((band, branch.child + move + 1, total))
                continue
            effort -= branch.right - branch.left
            for place in range(branch.left, branch.right):
                row = index.leaves[place]
                if low <= row < high and _alike(index.bits[row], probed):
                    return int(row)
        if not stack:
            return -1
    for row in range(low, high):
        if _alike(index.bits[row], probed):
            return row
    return -1


@subroutine
def _allowances(moves: NDArray[np.int8]) -> Ints:
    """[tree, bands further on]: the most opposed so far. -1 for a tree that needs no search."""
    moved = np.zeros(BANDS, np.int64)
    for probe in range(PROBES):
        moved[probe // BAND] += moves[probe] != 0
    most = ceil(max(LEAST_OPPOSED, LEAST_OPPOSED_SHARE * moved.sum())) - 1
    full = moved >= FULL_BAND * moved.max()  # these share it equally
    allowed, shares = np.full((BANDS, BANDS), -1), full.sum()
    for band in np.flatnonzero(full):
        passed = 0
        for further in range(BANDS):
            passed += full[(band + further) % BANDS]
            allowed[band, further] = most * passed // shares
    return allowed


@subroutine
def _alike(one: Record, other: Record) -> bool:
    if other.moved > one.most_moves:
        return False
    opposed = moved = 0
    for word in range(WORDS):
        opposed += _count(one.rose[word] & other.fell[word] | one.fell[word] & other.rose[word])
    if opposed >= LEAST_OPPOSED_SHARE * PROBES:  # as most are, however many moved
        return False
    for word in range(WORDS):
        moved += _count((one.rose[word] | one.fell[word]) & (other.rose[word] | other.fell[word]))
    return opposed < max(LEAST_OPPOSED, LEAST_OPPOSED_SHARE * moved)


@subroutine
def _count(bits: np.uint64) -> int:
    """The compiler knows this loop, and makes it one instruction."""
    count = 0
    while bits:
        bits, count = bits & (bits - np.uint64(1)), count + 1
    return count
