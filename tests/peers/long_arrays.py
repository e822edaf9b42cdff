"""Rank 1 of tests/exports/exchange.rs."""

import numpy
from mpi4py import MPI
from mpi4py.util.dtlib import from_numpy_dtype

import exported

COUNT = 10_000


def receive(dtype):
    items = numpy.zeros(COUNT, dtype)
    datatype = from_numpy_dtype(dtype).Commit()
    MPI.COMM_WORLD.Recv([items, datatype], 0)
    datatype.Free()
    return items


for wholes in receive(exported.Whole), receive(exported.Counted_Whole)["value"]:
    assert all(wholes.view(exported.Whole_fields)["0"]["x"][:, 2] == numpy.arange(COUNT))
