"""An LSTM's last state: by torch where gradients may follow, and by a compiled loop in serving.

The loop keeps only the newest state, in cache, and takes half of torch's time.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gafcast.models.networks.simd import BLOCK, LANES, exp, multiply
from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.compiled import compiled, vectorised

# Rows that oneDNN's backward pass takes together on AVX2. It rounds those left over differently,
# which would make a row's SHAP values depend on its place in the batch.
TILE = 6

_ONE = np.float32(1)


def last_state(lstm: nn.LSTM, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Hidden state and memory, each [1, rows, cells], after `inputs` [rows, steps, size]."""
    served = torch.is_inference_mode_enabled() and len(inputs) == LANES
    if not (served and inputs.is_cpu and inputs.dtype == torch.float32):
        return _by_torch(lstm, inputs)
    by_input, by_hidden, *biases = lstm.parameters()
    weights = torch.cat([by_hidden, by_input, torch.add(*biases)[:, None]], 1)
    weights = nn.functional.pad(weights, (0, 0, 0, -len(weights) % BLOCK))
    # From torch, whose arrays start on a cache line.
    gates, read, memory = (inputs.new_zeros(n, LANES) for n in (*weights.shape, lstm.hidden_size))
    steps = inputs.permute(1, 2, 0).contiguous()
    _recur(weights.numpy(), steps.numpy(), gates.numpy(), read.numpy(), memory.numpy())
    return read[: len(memory)].T.contiguous()[None], memory.T.contiguous()[None]


def _by_torch(lstm: nn.LSTM, inputs: Tensor) -> tuple[Tensor, Tensor]:
    rows = len(inputs)
    if not lstm.training:
        inputs = nn.functional.pad(inputs, (0, 0, 0, 0, 0, -rows % TILE))
    hidden, memory = lstm(inputs)[1]
    return hidden[:, :rows], memory[:, :rows]


@compiled
def _recur(weights: Floats, steps: Floats, gates: Floats, read: Floats, memory: Floats) -> None:
    """`read` is what the gates read: the hidden state, then the step's input, then 1."""
    cells = len(memory)
    read[-1] = 1
    for step in steps:
        for i in range(len(step)):
            for lane in range(LANES):
                read[cells + i, lane] = step[i, lane]
        multiply(weights, read, gates)
        _update(gates[: 4 * cells].reshape(4, -1), memory.reshape(-1), read.reshape(-1))


@vectorised
def _update(gates: Floats, memory: Floats, hidden: Floats) -> None:
    """The gates are in torch's order: input, forget, candidate, output."""
    for i in range(len(memory)):
        kept = memory[i] / (_ONE + exp(gates[1, i], -1))
        memory[i] = now = kept + _gated_tanh(gates[0, i], gates[2, i])
        hidden[i] = _gated_tanh(gates[3, i], now)


@vectorised
def _gated_tanh(gate: Any, value: Any) -> Any:
    """sigmoid(gate) * tanh(value), with one division."""
    decay = exp(value, -2)
    return (_ONE - decay) / ((_ONE + decay) * (_ONE + exp(gate, -1)))
