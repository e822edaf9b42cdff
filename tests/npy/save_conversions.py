"""Saves arrays with the types and shapes that people give them, as members and as files."""

import os
import sys

import numpy as np
from samples import numbers

os.chdir(sys.argv[1])
arrays = {
    "arange": np.arange(5),
    "singles": np.array([0.1, -np.inf, 1e-45], "f4"),
    "mask": np.array([0, 1, 1], "u1"),
    "flags": np.array([True, False]),
    "halves": np.array([0.5, 65504], ">f2"),
    "whole": np.array([0.0, -3.0, 2.0**62]),
    "limits": np.array([-(2**63), 2**63 - 1], ">i8"),
    "unsigned": np.array([1, 2**64 - 1], "u8"),
    "odd": np.array([2**53 + 1]),
    "tenth": np.array([0.5, 0.1]),
    "nan": np.array([np.nan]),
    "large": np.array([1e300]),
    "negative": np.array([3, 2, -1]),
    "complex": np.array([1 + 2j, 0.1 + 0.2j]),
    "real_complex": np.array([1.5 + 0j], ">c8"),
    "records": np.array(
        [(b"argon", "größe", "2020-01-02T03:04:05", -90), (b"nitrogen", "12345678", "NaT", 0)],
        [("name", "S8"), ("label", ">U8"), ("when", "datetime64[s]"), ("took", "timedelta64[ms]")],
    ),
    "names": np.array([b"Ar", b"nitrogen"]),
    "column": numbers(5, 1),
    "row": numbers(1, 5),
    "row_of_points": numbers(1, 4, 3),
    "one_point": numbers(1, 3),
    "scalar": np.array(0.5),
    "nothing": np.array([]),
    "points": numbers(4, 3),
    "fortran_points": np.asfortranarray(numbers(4, 3)),
    "table": np.array([[7, 0.5], [8, 1.5]]),
    "sheet": numbers(4, 1, 6, 1),
    "wide": numbers(3, 7),
    "capitals": np.array([(0.5, 1.5, 2.5)], [("X", "f8"), ("Y", "f8"), ("Z", "f8")]),
    "both_cases": np.array([(9, 0.5, 1.5, 2.5)], [("X", "f8"), ("x", "f8"), ("y", "f8"), ("z", "f8")]),
    "two_cases": np.zeros(1, [("MASS", "f8"), ("Mass", "f8")]),
    "units": np.array([(0.5, 2)], [("x (m)", "f8"), ("id", "i8")]),
    "nested": np.array([([(1,), (2,)],), ([(3,), (-4,)],)], [("cells", [("k", "i8")], (2,))]),
    "hollow": np.zeros((3, 0)),
}
np.savez_compressed("all", **arrays)
for name, array in arrays.items():
    np.save(name, array)
