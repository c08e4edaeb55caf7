"""An LSTM's last state, the same for a row wherever it stands in the batch."""

from torch import Tensor, nn

# Rows that oneDNN takes together on AVX2. It rounds those left over differently.
TILE = 6


def last_state(lstm: nn.LSTM, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Hidden state and memory, each [1, rows, cells], after `inputs` [rows, steps, size]."""
    rows = len(inputs)
    if not lstm.training:
        inputs = nn.functional.pad(inputs, (0, 0, 0, 0, 0, -rows % TILE))
    hidden, memory = lstm(inputs)[1]
    return hidden[:, :rows], memory[:, :rows]
