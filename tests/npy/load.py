"""Checks that NumPy finds the right arrays in the files that numpy.rs wrote."""

import os
import sys

import numpy as np
import trailer
from samples import cells, everything, names, numbers

os.chdir(sys.argv[1])
EXPECTED = {
    "everything": everything(7),
    "cells": cells(4, 7),
    "numbers": numbers(4, 7),
    "fortran": np.asfortranarray(numbers(4, 7)),
    "points": numbers(5, 3),
    "names": names(3),
    "thin_cells": cells(4, 2),
    "thin_numbers": numbers(4, 2),
    "column_major_points": numbers(4, 7, 3),
    "empty": everything(0),
    "scalar": numbers(),
    "quoted": np.array([(1, 2)], [("a'), ('b", "u1"), ('\\"\n\0', "u1")]),
    "long_header": np.ones(1, [("x" * 70_000, "u1")]),
}
for name, expected in EXPECTED.items():
    # Newer releases ask for consent to parse a long header.
    found = np.load(f"{name}.npy", allow_pickle=name == "long_header")
    assert found.dtype == expected.dtype, (name, found.dtype)
    assert found.shape == expected.shape, (name, found.shape)
    assert found.tobytes() == expected.tobytes(), (name, found)
    assert np.isfortran(found) == np.isfortran(expected), name
    assert (os.path.getsize(f"{name}.npy") - found.nbytes) % 64 == 0, name
assert np.load("cells.npy", mmap_mode="r")["v"][2, 3] == -51
assert trailer.load("everything.npy")[1] == {
    "enums": [
        (["phase"], {-2: "Solid", 0: "Liquid", 300: "Gas"}),
        (["events", "tag"], {0: "Nothing", 1: "Moved", 2: "Charged", 9: "Split"}),
        (["partner", "tag"], {0: "None", 1: "Some"}),
    ],
    "matrices": [],
}
