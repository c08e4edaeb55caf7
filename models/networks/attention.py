"""Self-attention, with compiled loops for PatchTST's heads of four.

torch multiplies a small matrix for each head of each row, which took two thirds of a forecast.
The loops put those side by side as lanes, the last axis, and run across them with SIMD.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.compiled import allocating, vectorised

SMALL_HEAD = 4

_SCALE = np.float32(SMALL_HEAD**-0.5)
_LOG2_E = np.float32(np.log2(np.e))
_MOST = np.float32(60)  # powers of 2; two of them multiply to neither infinity nor a slow subnormal
_SERIES = tuple(np.float32(np.log(2) ** n / np.prod(np.arange(1, n + 1))) for n in range(7))


def attention(projected: Tensor) -> Tensor:
    """Queries, keys and values [rows, tokens, 3, heads, size] to [rows, tokens, heads, size]."""
    size = projected.shape[-1]
    if size != SMALL_HEAD or not projected.is_cpu or projected.dtype != torch.float32:
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        return nn.functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
    read: Tensor = _SmallHeads.apply(projected)  # type: ignore[no-untyped-call]
    return read


def _to_lanes(rows: Tensor) -> Floats:
    """[rows, tokens, heads, size] to [tokens, size, lanes]. numpy transposes faster than torch."""
    turned = np.ascontiguousarray(rows.numpy().transpose(1, 3, 2, 0))
    return turned.reshape(*turned.shape[:2], -1)


def _to_rows(lanes: Floats, rows: int) -> Tensor:
    turned = lanes.reshape(*lanes.shape[:2], -1, rows).transpose(3, 0, 2, 1)
    return torch.from_numpy(np.ascontiguousarray(turned))


class _SmallHeads(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor) -> Tensor:
        query, key, value = map(_to_lanes, projected.detach().unbind(2))
        read, peaks = np.zeros_like(query), np.full_like(query[:, 0], -np.inf)
        totals = np.zeros_like(peaks)
        _attend(query, key, value, read, peaks, totals)
        ctx.arrays = query, key, value, read, peaks, totals
        return _to_rows(read, len(projected))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, by_read: Tensor) -> Tensor:
        query, key, value, read, peaks, totals = ctx.arrays
        pull = _to_lanes(by_read) / totals[:, None]
        gradients = np.zeros((3, *query.shape), np.float32)
        _attend_back(query, key, value, peaks, pull, (pull * read).sum(1), *gradients)
        return torch.stack([_to_rows(each, len(by_read)) for each in gradients], 2)


@vectorised
def _exp(value: Any, factor: Any) -> Any:
    """exp(value * factor) to float32's precision, within 2^±60. libm's would prevent SIMD."""
    power = min(max(value * (np.float32(factor) * _LOG2_E), -_MOST), _MOST)
    whole = np.rint(power)
    part, series = power - whole, _SERIES[6]
    for n in range(5, -1, -1):
        series = series * part + _SERIES[n]
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@vectorised
def _dot(left: Floats, i: int, right: Floats, j: int, lane: int) -> Any:
    return (left[i, 0, lane] * right[j, 0, lane] + left[i, 1, lane] * right[j, 1, lane]) + (
        left[i, 2, lane] * right[j, 2, lane] + left[i, 3, lane] * right[j, 3, lane]
    )


@allocating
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
                weights[j, lane] = weight = _exp(weights[j, lane] - peaks[i, lane], _SCALE)
                totals[i, lane] += weight
            _add(read, i, weights[j], value, j)
        for axis in range(SMALL_HEAD):
            for lane in range(lanes):
                read[i, axis, lane] /= totals[i, lane]


@allocating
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
                weights[lane] = _exp(_dot(query, i, key, j, lane) - peaks[i, lane], _SCALE)
            for lane in range(lanes):
                surplus = _dot(pull, i, value, j, lane) - mean_pull[i, lane]
                by_score[lane] = _SCALE * weights[lane] * surplus
            _add(by_value, j, weights, pull, i)
            _add(by_query, i, by_score, key, j)
            _add(by_key, j, by_score, query, i)


@vectorised
def _add(sums: Floats, i: int, weights: Floats, terms: Floats, j: int) -> None:
    for axis in range(SMALL_HEAD):
        for lane in range(len(weights)):
            sums[i, axis, lane] += weights[lane] * terms[j, axis, lane]
