"""NumPy and VTK open the file of examples/molecular_dynamics.rs."""

import os
import sys

import numpy as np
from numpy.testing import assert_array_equal
from vtk_reading import read

os.chdir(sys.argv[1])
state = np.load("liquid.npz")
assert state.files == ["clock", "random", "atoms"]
assert state["clock"]["step"] == 20 and state["random"]["state"] != 2024
atoms = state["atoms"]
assert sorted(atoms["id"]) == list(range(343))

times, [points] = read("liquid.xdmf")
assert times == (state["clock"]["time"],)
assert_array_equal(points[None], atoms["x"])
for field in ["id", "v", "f"]:
    assert_array_equal(points[f"atoms.{field}"], atoms[field])
