"""Saves archives for xdmf.rs to describe."""

import os
import sys

import numpy as np
from samples import numbers

os.chdir(sys.argv[1])
np.savez("numpy", big_endian=numbers(4, 6).astype(">f4"), planes=np.asfortranarray(numbers(4, 6, 3)))
np.savez("odd", wide=np.zeros((0, 1 << 60), "u1"), crowded=np.zeros((0, 1 << 20), [("k", "u1")]))
np.savez_compressed("compressed", a=numbers(4, 6))
np.savez("a|b", a=numbers(4, 6))
