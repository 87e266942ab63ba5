"""The C engine's structures and functions, as in native/engine/engine.h."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, Structure, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p

UNFILLED = -100000
COMPUTE, MPI_CALL, POSIX_IO, SLEEP = range(4)


class Call(Structure):
    _fields_ = (
        ("input", c_void_p),
        ("output", c_void_p),
        ("data", c_void_p),
        ("count", c_size_t),
        ("offset", c_int64),
        ("nanoseconds", c_int64),
        ("peers", POINTER(c_int)),
        ("peer_count", c_int),
        ("comm", c_int),
        ("root", c_int),
        ("is_root", c_int),
        ("file", c_int),
    )


class Pair(Structure):
    _fields_ = (("input", c_void_p), ("output", c_void_p), ("block", c_size_t))


KernelFunction = ctypes.CFUNCTYPE(c_int, POINTER(Call))


class Step(Structure):
    _fields_ = (
        ("run", KernelFunction),
        ("flush", KernelFunction),
        ("pair", POINTER(Pair)),
        ("data", c_void_p),
        ("data_block_bytes", c_size_t),
        ("data_block", c_size_t),
        ("file_start", c_int64),
        ("file_step", c_int64),
        ("compute_fraction", c_double),
        ("seconds", c_double),
        ("activity", c_int),
        ("fills_output", c_int),
        ("call", Call),
    )


class EnginePlan(Structure):
    _fields_ = (
        ("steps", POINTER(Step)),
        ("sequence", POINTER(c_int)),
        ("step_count", c_int),
        ("length", c_int),
        ("block_bytes", c_size_t),
        ("blocks", c_size_t),
        ("passes_per_period", c_double),
        ("period", c_double),
        ("variation", c_double),
        ("seed", c_uint64),
        ("stamps", POINTER(c_double)),
        ("hooks", c_void_p),
        ("comm", c_int),
        ("failed_step", c_int),
    )


class Window(Structure):
    _fields_ = tuple((name, c_double) for name in ("start", "finished", "end", "paced", "cpu"))


def load_engine(path: str) -> ctypes.CDLL:
    """Load the engine, with the types of its functions."""
    engine = ctypes.CDLL(path)
    engine.eemark_iterate.argtypes = (POINTER(EnginePlan), c_uint64, POINTER(Window))
    engine.eemark_warm_up.argtypes = (POINTER(EnginePlan), c_uint64)
    engine.eemark_fill.argtypes = (c_void_p, c_size_t, c_int, c_int, c_uint64)
    engine.eemark_shuffle.argtypes = (c_void_p, c_size_t, c_uint64)
    engine.eemark_fill.restype = engine.eemark_shuffle.restype = None
    return engine


def name_kernels(names: list[str]) -> None:
    """Tell the runtime library, if it is preloaded, which kernel is at each position."""
    if name_kernel := getattr(ctypes.CDLL(None), "eemark_name_kernel", None):
        for name in names:
            name_kernel(name.encode())


def runtime_hooks() -> int | None:
    """Return the address of the runtime library's hooks, if it is preloaded."""
    try:
        return ctypes.addressof(c_void_p.in_dll(ctypes.CDLL(None), "eemark_runtime_hooks"))
    except ValueError:
        return None
