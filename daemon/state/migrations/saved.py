"""A snapshot's contents, and the edits that migrations make to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gafcast.daemon.state.snapshot import Header


@dataclass(slots=True)
class SavedState:
    """Arrays are named `STAGE.PART`. A field's type may differ from today's: a restore casts it."""

    header: Header
    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    def move(self, old: str, new: str) -> None:
        self.arrays[new] = self.arrays.pop(old)

    def rename(self, array: str, **new_names: str) -> None:
        """`rename("grid.series", old="new")`."""
        for old, new in new_names.items():
            self.put(array, **{new: self.take(array, old)})

    def take(self, array: str, field: str) -> NDArray[Any]:
        """Remove a field, and return it."""
        records = self.arrays[array]
        self.arrays[array] = records[[name for name in records.dtype.names or () if name != field]]
        taken: NDArray[Any] = records[field]
        return taken

    def put(self, array: str, **fields: NDArray[Any]) -> None:
        """Add or replace fields, making the array if there is none."""
        records = self.arrays.get(array, np.zeros(0))
        columns = {name: records[name] for name in records.dtype.names or ()} | fields
        types = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
        self.arrays[array] = joined = np.zeros(len(self.facts["engine"]["keys"]), types)
        for name, column in columns.items():
            joined[name] = column
