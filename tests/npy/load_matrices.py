"""Checks that NumPy finds entry (i, j) at [i, j] in the files that matrices.rs wrote."""

import os
import sys

import numpy as np
import trailer
from matrices import bodies, matrices

os.chdir(sys.argv[1])
FIELDS = ["stress", "wide", "row", "turns", "padded"]
EXPECTED = {
    "matrices": (matrices(5, 2, 3), [([], 0)]),
    "bodies": (bodies(5), [([name], 0) for name in FIELDS]),
    "of_vectors": (np.stack([matrices(5, 2, 2), -matrices(5, 2, 2)], axis=3), [([], 1)]),
}
for name, (expected, marks) in EXPECTED.items():
    found, said = trailer.load(f"{name}.npy")
    assert found.dtype == expected.dtype and np.array_equal(found, expected), (name, found)
    assert said == {"enums": [], "matrices": marks}, (name, said)
assert np.load("bodies.npy", mmap_mode="r")["stress"][4, 1, 2] == 412
