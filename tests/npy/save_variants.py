"""Saves the enums of variants.rs, with their names and without."""

import os
import sys

import numpy as np
import trailer

os.chdir(sys.argv[1])
FIELDS = [("tag", "u1"), ("Move", [("dx", "<f8")]), ("Heat", [("q", "<u4")])]
ROWS = [(0, (0,), (0,)), (1, (1.5,), (0,)), (2, (0,), (300,))]
actions = np.array(ROWS, FIELDS)
np.save("unnamed", actions)
np.save("unnamed_aligned", np.array(ROWS, np.dtype(FIELDS, align=True).newbyteorder(">")))
trailer.save("named.npy", actions, enums=[(["tag"], {0: "Idle", 1: "Move", 2: "Heat"})])

np.save("unnamed_phases", np.array([-1, 0, 1], "i1"))
names = {7: "Solid", -70000: "Liquid", 5: "Gas"}
trailer.save("named_phases.npy", np.array([7, -70000, 5]), enums=[([], names)])
