"""What each compute kernel must produce, in NumPy.

A reference takes the input block, the kernel's data block, the positions `at` that are being
checked and N. It returns the values at those positions, before they are brought into range.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eemark.kernels.datatypes import CONSTANTS, EVEN, ODD

Array = NDArray[Any]
Reference = Callable[[Array, Array, Array, int], Array]
_Operation = Callable[[Array, Array], Array]


def _constants(like: Array, *names: str) -> list[Any]:
    return [like.dtype.type(CONSTANTS[name]) for name in names]


def _in_turn(x: Array, steps: int, *pair: Callable[[Array], Array]) -> Array:
    for step in range(steps):
        x = pair[step % 2](x)
    return x


def _fed_back(x: Array, y: Array, steps: int, operation: _Operation) -> Array:
    """Integer chains: each result takes the place of the older operand."""
    for _ in range(steps):
        x, y = y, operation(x, y)
    return y


def _integer(block: Array, data: Array, at: Array, count: int, operation: _Operation) -> Array:
    return _fed_back(block[at], data[at], count, operation)


def _divided(x: Array, y: Array) -> Array:
    bits, number = 8 * x.itemsize, x.dtype.type
    quotient: Array = (x | number(1 << (bits - 1))) // (y >> number(bits // 2) | number(1))
    return x + quotient


def add(block: Array, data: Array, at: Array, count: int) -> Array:
    if block.dtype.kind == "u":
        return _integer(block, data, at, count, np.add)
    up, less = _constants(block, "UP", "LESS")
    return _in_turn(block[at] + data[at], count - 1, lambda x: x + up, lambda x: x - less)


def mul(block: Array, data: Array, at: Array, count: int) -> Array:
    if block.dtype.kind == "u":
        return _integer(block, data, at, count, np.multiply)
    up, down = _constants(block, "UP", "DOWN")
    return _in_turn(block[at] * data[at], count - 1, lambda x: x * up, lambda x: x * down)


def div(block: Array, data: Array, at: Array, count: int) -> Array:
    if block.dtype.kind == "u":
        return _integer(block, data, at, count, _divided)
    up, down = _constants(block, "UP", "DOWN")
    return _in_turn(block[at] / data[at], count - 1, lambda x: x / up, lambda x: x / down)


def muladd(block: Array, data: Array, at: Array, count: int) -> Array:
    if block.dtype.kind == "u":
        return _integer(block, data, at, count, lambda x, y: x * y + block.dtype.type(EVEN))
    up, down, lift, drop = _constants(block, "UP", "DOWN", "LIFT", "DROP")
    first = block[at] * data[at] + lift
    return _in_turn(first, count - 1, lambda x: x * up + lift, lambda x: x * down + drop)


def scale(block: Array, data: Array, at: Array, count: int) -> Array:
    up, down, lift = _constants(block, "UP", "DOWN", "LIFT")
    return _in_turn(block[at] * lift, count - 1, lambda x: x * up, lambda x: x * down)


def sqrt(block: Array, data: Array, at: Array, count: int) -> Array:
    (drift,) = _constants(block, "DRIFT")
    x: Array = block[at]
    for _ in range(count):
        root = np.sqrt(x)
        x = root * (root * drift)
    return x


def copy(block: Array, data: Array, at: Array, count: int) -> Array:
    return np.take(block, at)


def stencil(block: Array, data: Array, at: Array, count: int) -> Array:
    number, sides = block.dtype.type, block[at - 1] + block[(at + 1) % len(block)]
    if block.dtype.kind == "u":
        return np.asarray(number(ODD) * block[at] - (sides << number(1)))
    return np.asarray(number(CONSTANTS["CENTRE"]) * block[at] - sides)


def transpose(block: Array, data: Array, at: Array, count: int) -> Array:
    rows = next(n for n in range(math.isqrt(len(block)), 0, -1) if len(block) % n == 0)
    return np.asarray(block.reshape(rows, -1).T.flat[at])


def gather(block: Array, data: Array, at: Array, count: int) -> Array:
    return np.take(block, data[at])


def scatter(block: Array, data: Array, at: Array, count: int) -> Array:
    """Find where each checked position came from, a stretch at a time to keep memory small."""
    expected = np.zeros(len(at), block.dtype)
    for start in range(0, len(block), 1 << 16):
        targets = data[start : start + (1 << 16)]
        slots = np.searchsorted(at, targets).clip(max=len(at) - 1)
        hits = np.flatnonzero(at[slots] == targets)
        expected[slots[hits]] = block[start + hits]
    return expected


def random(block: Array, data: Array, at: Array, count: int) -> Array:
    mixed = at.astype(np.uint32) * np.uint32(ODD)
    mixed = (mixed ^ mixed >> np.uint32(15)) * np.uint32(ODD)
    return np.asarray(block[at] + data[mixed.astype(np.int64) * len(block) >> 32])


def total(block: Array, data: Array, at: Array, count: int) -> Array:
    wide = block.dtype if block.dtype.kind == "u" else np.float64
    return np.array([block.sum(dtype=wide)]).astype(block.dtype)


REFERENCES: dict[str, Reference] = {
    function.__name__: function
    for function in (
        *(add, mul, div, muladd, scale, sqrt, copy),
        *(stencil, transpose, gather, scatter, random),
    )
} | {"sum": total}
