"""Rank 3 of tests/random_types."""

import re

import numpy
from mpi4py import MPI
from mpi4py.util.dtlib import from_numpy_dtype

import exported

for number in sorted(int(name[1:]) for name in vars(exported) if re.fullmatch(r"T\d+", name)):
    dtype = getattr(exported, f"T{number}")
    datatype = from_numpy_dtype(dtype).Commit()
    count = 3 + 40_000 // dtype.itemsize
    memory = numpy.zeros(count * dtype.itemsize, "uint8")
    MPI.COMM_WORLD.Recv([memory, count, datatype], 0)
    MPI.COMM_WORLD.Send(numpy.array([datatype.size], "int32"), 0)
    MPI.COMM_WORLD.Send(memory, 0)
    datatype.Free()
