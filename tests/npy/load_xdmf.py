"""VTK must find in xdmf.rs's files what NumPy does, at the right points."""

import os
import sys

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from vtk_reading import READERS, joined, read

os.chdir(sys.argv[1])
saved = np.load("fluid.npz")


def lattice(shape, origin, spacing):
    """The points of an array in C order, whose last axis is x."""
    places = np.indices(shape).reshape(len(shape), -1).T * spacing + origin
    return np.pad(places[:, ::-1], [(0, 0), (0, 3 - len(shape))])


for reader in READERS:
    times, [cube] = read('cube <&">.xdmf', reader)
    assert times == (2.5,)
    assert_allclose(cube[None], lattice((3, 4, 5), [1, 2, 3], [0.5, 0.25, 1e-3]))
    assert_array_equal(cube["heat"], saved["heat"].ravel())
    assert_array_equal(cube["wind"], saved["wind"].reshape(-1, 3))

    _, [fortran] = read("fortran.xdmf", reader)
    assert_allclose(fortran[None], lattice((6, 4), [2, 1], [0.25, 0.5]))
    assert_array_equal(fortran["fortran"], saved["fortran"].ravel("F"))

    times, sets = read("mixed.xdmf", reader)
    line, points = sorted(sets, key=len)
    assert times == (1e-9,)
    assert_allclose(line[None], lattice((19,), [1], [2]))
    assert_array_equal(line["charges"], saved["charges"])
    assert_array_equal(points[None], saved["points"])
    assert_array_equal(points["unnamed"], saved[""])
    assert_array_equal(points["long" * 4000], saved[""])

    _, [foreign] = read("numpy.xdmf", reader)
    assert_array_equal(foreign["big_endian"], np.load("numpy.npz")["big_endian"].ravel())

    assert all(len(found[None]) == 0 for found in read("none.xdmf", reader)[1])

_, [fluid] = read("fluid.xdmf")
expected = saved["fluid"].ravel()
assert_allclose(fluid[None], lattice((4, 6), [1, 2], [0.5, 0.25]))
for name in ["heat", "flow", "kind", "wet", "level", "id"]:
    assert_array_equal(fluid[f"fluid.{name}"], expected[name])
assert_array_equal(fluid["fluid.wave"][:, 0] + 1j * fluid["fluid.wave"][:, 1], expected["wave"])

_, pieces = read("atoms.xdmf")
atoms = joined(pieces, "atoms.id")
assert len(pieces) == 8
assert_array_equal(atoms[None], saved["atoms"]["x"])
assert_array_equal(atoms["charges"], saved["charges"])
for name in saved["atoms"].dtype.names:
    assert_array_equal(atoms[f"atoms.{name}"].ravel(), saved["atoms"][name].ravel())

_, [markers] = read("markers.xdmf")
member = '../<&">\ufffd'
assert_array_equal(markers[None], [[n, -n, 0] for n in range(5)])
assert_array_equal(markers[f'{member}.a<&">'], range(5))
assert_array_equal(markers[f"{member}.pair[1].y"], [-n - 2 for n in range(5)])
assert f"{member}.half" not in markers
