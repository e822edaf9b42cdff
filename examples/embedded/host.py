"""Calls lib.rs from Python:

    cargo build --example embedded
    mpiexec -n 3 python3 -m mpi4py examples/embedded/host.py target/debug/examples/libembedded.so
"""

import ctypes
import sys

import numpy as np
from mpi4py import MPI

library = ctypes.CDLL(sys.argv[1])
library.smooth_ring.argtypes = [
    ctypes.c_int,
    np.ctypeslib.ndpointer(np.float64, ndim=1, flags="C_CONTIGUOUS,WRITEABLE"),
    ctypes.c_size_t,
    ctypes.c_uint32,
]


def smooth(comm: MPI.Comm, values: np.ndarray, steps: int) -> None:
    if library.smooth_ring(comm.py2f(), values, len(values), steps) != 0:
        raise RuntimeError("smooth_ring has failed")


def check_on(comm: MPI.Comm) -> None:
    ring = np.arange(50.0) ** 2
    mine = np.array_split(ring, comm.size)[comm.rank].copy()
    smooth(comm, mine, 20)
    for _ in range(20):
        ring = (np.roll(ring, 1) + ring + np.roll(ring, -1)) / 3
    np.testing.assert_array_equal(np.concatenate(comm.allgather(mine)), ring)


world = MPI.COMM_WORLD
half = world.Split(world.rank % 2)
for communicator in [world, half, MPI.COMM_SELF, half]:
    check_on(communicator)
half.Free()
if world.rank == 0:
    print(f"Rust has smoothed the ring as NumPy does, on {world.size} ranks and on parts of them")
