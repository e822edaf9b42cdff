"""Rank 1 of tests/exports/names.rs."""

import numpy
from mpi4py import MPI
from mpi4py.util.dtlib import from_numpy_dtype

import exported

for name in "Point", "Point_2", "POINT", "class_", "lambda_", "numpy_", "Größe":
    assert getattr(exported, name).names == ("n",)
(hostile,) = (value for name, value in vars(exported).items() if name.startswith("x_"))
assert hostile.names == ("x; */ \"\n#error '\\", "rs", "twice", "twice_2"), hostile.names

item = numpy.zeros(1, exported.Awkward)
names = "int int_ struct errno t T größe _hidden MPI_COMM_WORLD first second".split()
for number, name in enumerate(names, 1):
    item[name] = number
datatype = from_numpy_dtype(exported.Awkward).Commit()
MPI.COMM_WORLD.Send([item, datatype], 0)
datatype.Free()
