"""The arrays of samples.rs, built by NumPy alone."""

import math

import numpy as np

CELL = np.dtype([("k", "<i2"), ("v", "<i4")])
EVENT = np.dtype(
    [
        ("tag", "<u2"),
        ("Moved", [("by", "<f4", (2,)), ("far", "?")]),
        ("Charged", "<i8"),
        ("Split", [("0", "u1"), ("1", "<u4")]),
    ]
)
EVERYTHING = np.dtype(
    [
        ("flag", "?"),
        ("id", "<u8"),
        ("type", "i1"),
        ("letter", "<U1"),
        ("wide", [("low", "<u8"), ("high", "<i8")]),
        ("rough", "<f2"),
        ("wave", "<c8"),
        ("matrix", "<u2", (2, 3)),
        ("cells", CELL, (2,)),
        ("pair", [("0", "u1"), ("1", "<f4")]),
        ("height", "<f8"),
        ("phase", "<i2"),
        ("events", EVENT, (2,)),
        ("partner", [("tag", "u1"), ("Some", "<u4")]),
        ("raw", "V3"),
    ]
)


def numbers(*shape):
    return (np.arange(math.prod(shape), dtype="<f8") + 0.5).reshape(shape)


def cells(*shape):
    return np.array([(n, -3 * n) for n in range(math.prod(shape))], CELL).reshape(shape)


def names(count):
    return np.array([(n + 0.5, n) for n in range(count)], [("größe", "<f8"), ("温度", "u1")])


def event(n):
    still, whole = ((0, 0), False), (0, 0)
    return [
        (0, still, 0, whole),
        (1, ((n, -1.5), True), 0, whole),
        (2, still, -n, whole),
        (9, still, 0, (7, n)),
    ][n % 4]


def everything(count):
    rows = [
        (
            n % 2,
            n + 1,
            -(n % 100),
            "aß🦀"[n % 3],
            (5, -n),
            n - 1,
            n - 0.25j,
            [[0, 1, 2], [3, 4, n]],
            [(n, -3 * n), (n + 1, -3 * (n + 1))],
            (n % 256, 2.5),
            n + 0.5,
            [-2, 0, 300][n % 3],
            [event(n), event(n + 1)],
            (1, n) if n % 2 else (0, 0),
            bytes([1, 2, n % 256]),
        )
        for n in range(count)
    ]
    return np.array(rows, EVERYTHING)
