"""Saves matrices by rows, as NumPy's users do, and by columns, as version 1 of the format did."""

import os
import sys

import numpy as np
import trailer
from matrices import bodies, matrices

os.chdir(sys.argv[1])
for name, array in {"square": matrices(5, 3, 3), "wide": matrices(5, 2, 3)}.items():
    np.save(f"{name}_rows", array)
    np.save(f"{name}_rows_fortran", np.asfortranarray(array).astype(">f8"))
    np.save(f"{name}_columns", array.swapaxes(1, 2).copy())
    trailer.save(f"{name}_marked.npy", array, matrices=[([], 0)])
np.save("bodies_rows", bodies(5))
np.save("bodies_columns", bodies(5, by_columns=True))
np.save("padded_columns", matrices(5, 4, 3, "<f4").swapaxes(1, 2).copy())
