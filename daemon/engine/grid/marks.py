"""What each slot of a window holds. Kept, a mark takes two bits."""

from gafcast.models.runtime.arrays import Ints
from gafcast.models.runtime.compiled import seldom

GAP, ON_TIME, LATE = 0, 1, 2  # LATE lasts until the sample has been judged
PER_BYTE = 4  # a byte holds one from each quarter of the window, so that the loops use SIMD


def packed_length(window: int) -> int:
    return -(-window // PER_BYTE)


@seldom
def pack(marks: Ints, packed: Ints) -> None:
    for place in range(len(packed)):
        packed[place] = 0
    for quarter in range(PER_BYTE):
        part = marks[quarter * len(packed) : (quarter + 1) * len(packed)]
        for place in range(len(part)):
            packed[place] |= part[place] << (2 * quarter)


@seldom
def unpack(packed: Ints, marks: Ints) -> None:
    for quarter in range(PER_BYTE):
        part = marks[quarter * len(packed) : (quarter + 1) * len(packed)]
        for place in range(len(part)):
            part[place] = (packed[place] >> (2 * quarter)) & 3
