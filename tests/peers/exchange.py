"""Rank 1 of tests/exports/exchange.rs."""

import numpy
from mpi4py import MPI
from mpi4py.util.dtlib import from_numpy_dtype

import exported


def exchange(dtype, advance):
    datatype = from_numpy_dtype(dtype).Commit()
    MPI.COMM_WORLD.Send(numpy.array([datatype.size, datatype.extent], "int64"), 0)
    items = numpy.zeros(3, dtype)
    MPI.COMM_WORLD.Recv([items, datatype], 0)
    advance(items)
    MPI.COMM_WORLD.Send([items, datatype], 0)
    datatype.Free()


def advance_padded(items):
    items["flag"] += 1
    items["inner"]["value"][:, 1] += 1


def advance_each_field(items):
    for name in items.dtype.names:
        items[name] += 1


def advance_particles(p):
    assert all(p["species"] == exported.Species_Electron)
    assert all(p["event"]["tag"] == exported.Event_Idle)
    p["species"] = exported.Species_Proton
    for name in "pos", "mass", "letter", "wave", "type":
        p[name] += 1
    p["grid"][:, 1, 0] += 1
    p["alive"] = ~p["alive"]
    cells = p["cell"].view(exported.Cell_Ghost_fields)
    for name in "0", "1":
        cells[name][cells["tag"] == exported.Cell_Ghost] += 1
    p["event"].view(exported.Event_Hit_fields)[:] = (exported.Event_Hit, 0.5, -3)
    p["counted"]["count"][:, 0] += 1
    p["counted"]["value"][:, 1] += 1
    advance_padded(p["padded"].view(exported.Padded))
    for name in "reordered", "wide", "pair":
        advance_each_field(p[name])


assert MPI.COMM_WORLD.size == 2
exchange(exported.Particle, advance_particles)
exchange(exported.Padded, advance_padded)
exchange(exported.Wide, advance_each_field)
exchange(exported.Packed, advance_each_field)
