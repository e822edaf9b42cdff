"""Saves files that must be refused."""

import os
import sys

import numpy as np
from samples import everything, numbers

os.chdir(sys.argv[1])
np.save("objects", np.array([1, "a", None], object))
np.save("object_field", np.zeros(2, [("k", "<i2"), ("v", "<i4"), ("more", object)]))
np.savez("archive", numbers(3))
np.savez_compressed("compressed", numbers(3))
np.savetxt("text.csv", numbers(3))


def spoil(name, change):
    array = everything(1000)
    change(array)
    np.save(name, array)


spoil("flag", lambda array: array["flag"].view("u1").__setitem__(998, 2))
spoil("id", lambda array: array["id"].__setitem__(0, 0))
spoil("letter", lambda array: array["letter"].view("<u4").__setitem__(500, 0xD800))
spoil("phase", lambda array: array["phase"].__setitem__(3, -1))
spoil("tag", lambda array: array["events"]["tag"].__setitem__((700, 1), 3))
spoil("far", lambda array: array["events"]["Moved"]["far"].view("u1").__setitem__((5, 0), 9))
# Value 4 has `Nothing` there.
spoil("unused", lambda array: array["events"]["Moved"]["far"].view("u1").__setitem__((4, 0), 9))

flags = np.zeros((4, 5, 2), "u1", order="F")
flags[3, 1, 1] = 7
np.save("flags", flags.view("?"))
np.save("wide_phase", np.array([0, 300 + 65536]))

directions = np.array([[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
np.save("directions", directions)
np.save("directions_fortran", np.asfortranarray(directions))
