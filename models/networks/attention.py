"""Self-attention, with compiled loops for PatchTST's heads of four.

torch multiplies a small matrix for each head of each row, which took two thirds of a forecast.
The loops put those side by side as lanes, the last axis, and run across them with SIMD.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gafcast.models.arrays import Floats
from gafcast.models.compiled import compiled

SMALL_HEAD = 4

_SCALE = np.float32(SMALL_HEAD**-0.5)
_LOG2_E = np.float32(np.log2(np.e))
_LEAST = np.float32(-60)  # powers of 2 below this add nothing, and could become slow subnormals
_SERIES = tuple(np.float32(np.log(2) ** n / np.prod(np.arange(1, n + 1))) for n in range(7))


def attention(projected: Tensor) -> Tensor:
    """Queries, keys and values [rows, tokens, 3, heads, size] to [rows, tokens, heads, size]."""
    rows, tokens, _, heads, size = projected.shape
    if size != SMALL_HEAD or not projected.is_cpu or projected.dtype != torch.float32:
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        return nn.functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
    lanes = projected.permute(2, 1, 4, 3, 0).reshape(3, tokens, size, heads * rows).contiguous()
    read: Tensor = _SmallHeads.apply(lanes)  # type: ignore[no-untyped-call]
    return read.view(tokens, size, heads, rows).permute(3, 0, 2, 1)


class _SmallHeads(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor) -> Tensor:
        query, key, value = projected.detach().numpy()
        read, peaks = np.zeros_like(query), np.full_like(query[:, 0], -np.inf)
        totals = np.zeros_like(peaks)
        _attend(query, key, value, read, peaks, totals)
        ctx.arrays = query, key, value, read, peaks, totals
        return torch.from_numpy(read)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, by_read: Tensor) -> Tensor:
        query, key, value, read, peaks, totals = ctx.arrays
        pull = np.ascontiguousarray(by_read.numpy()) / totals[:, None]
        gradients = np.zeros((3, *query.shape), np.float32)
        _attend_back(query, key, value, peaks, pull, (pull * read).sum(1), *gradients)
        return torch.from_numpy(gradients)


@compiled
def _dot(left: Floats, i: int, right: Floats, j: int, lane: int) -> Any:
    return (left[i, 0, lane] * right[j, 0, lane] + left[i, 1, lane] * right[j, 1, lane]) + (
        left[i, 2, lane] * right[j, 2, lane] + left[i, 3, lane] * right[j, 3, lane]
    )


@compiled
def _weight(score: Any) -> Any:
    """exp(score * _SCALE) for score <= 0, to float32's precision. libm's exp would prevent SIMD."""
    power = max(score * (_SCALE * _LOG2_E), _LEAST)
    whole = np.rint(power)
    part, series = power - whole, _SERIES[6]
    for n in range(5, -1, -1):
        series = series * part + _SERIES[n]
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled
def _attend(
    query: Floats, key: Floats, value: Floats, read: Floats, peaks: Floats, totals: Floats
) -> None:
    tokens, _, lanes = query.shape
    weights = np.empty((tokens, lanes), np.float32)
    for i in range(tokens):
        for j in range(tokens):
            for lane in range(lanes):
                weights[j, lane] = score = _dot(query, i, key, j, lane)
                peaks[i, lane] = max(peaks[i, lane], score)
        for j in range(tokens):
            for lane in range(lanes):
                weights[j, lane] = weight = _weight(weights[j, lane] - peaks[i, lane])
                totals[i, lane] += weight
            _add(read, i, weights[j], value, j)
        for axis in range(SMALL_HEAD):
            for lane in range(lanes):
                read[i, axis, lane] /= totals[i, lane]


@compiled
def _attend_back(
    query: Floats,
    key: Floats,
    value: Floats,
    peaks: Floats,
    pull: Floats,  # the gradient by what was read, over the softmax's total
    mean_pull: Floats,
    by_query: Floats,
    by_key: Floats,
    by_value: Floats,
) -> None:
    tokens, _, lanes = query.shape
    weights, by_score = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for i in range(tokens):
        for j in range(tokens):
            for lane in range(lanes):
                weights[lane] = _weight(_dot(query, i, key, j, lane) - peaks[i, lane])
            for lane in range(lanes):
                surplus = _dot(pull, i, value, j, lane) - mean_pull[i, lane]
                by_score[lane] = _SCALE * weights[lane] * surplus
            _add(by_value, j, weights, pull, i)
            _add(by_query, i, by_score, key, j)
            _add(by_key, j, by_score, query, i)


@compiled
def _add(sums: Floats, i: int, weights: Floats, terms: Floats, j: int) -> None:
    for axis in range(SMALL_HEAD):
        for lane in range(len(weights)):
            sums[i, axis, lane] += weights[lane] * terms[j, axis, lane]
