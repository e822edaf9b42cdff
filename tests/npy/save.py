"""Saves the samples in every form that NumPy gives them."""

import os
import sys
import warnings

import numpy as np
from samples import cells, everything, names, numbers

os.chdir(sys.argv[1])
warnings.simplefilter("ignore")


def rebuilt(dtype, arrange=list, align=False):
    """The same fields at every depth, laid out in another way."""
    if dtype.subdtype:
        return np.dtype((rebuilt(dtype.base, arrange, align), dtype.shape))
    if dtype.names is None:
        return dtype
    fields = [(name, rebuilt(dtype[name], arrange, align)) for name in dtype.names]
    return np.dtype(arrange(fields), align=align)


def copy_by_name(target, source):
    if source.dtype.names is None:
        target[...] = source
    for name in source.dtype.names or ():
        copy_by_name(target[name], source[name])


def recast(array, dtype):
    """Whatever is not a field of `array` holds rubbish."""
    result = np.full(array.size * dtype.itemsize, 0xAB, "u1").view(dtype).reshape(array.shape)
    copy_by_name(result, array)
    return result


def with_extras(fields):
    before = [("when", "<M8[ns]"), ("label", "U5"), ("half", ">f2", (3,))]
    return before + fields + [("note", "S7"), ("nested", [("x", np.longdouble)])]


def with_titles(fields):
    return [((f"The [{name}'s] title", name), dtype) for name, dtype in fields]


def save_forms(name, array):
    os.mkdir(name)
    dtype = array.dtype
    dtypes = {
        "plain": dtype,
        "big_endian": dtype.newbyteorder(">"),
        "aligned": rebuilt(dtype, align=True),
        "reversed": rebuilt(dtype, lambda fields: fields[::-1]),
        "extras": rebuilt(dtype, with_extras, align=True).newbyteorder(">"),
        "titles": rebuilt(dtype, with_titles),
    }
    for form, dtype in dtypes.items():
        np.save(f"{name}/{form}", recast(array, dtype))
        np.save(f"{name}/{form}_fortran", np.asfortranarray(recast(array, dtype)))
    for version in (2, 3):
        with open(f"{name}/version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
    with open(f"{name}/followed_by_another.npy", "wb") as file:
        np.save(file, array)
        np.save(file, numbers(2))


save_forms("everything", everything(300))
save_forms("cells", cells(5, 4, 3))
save_forms("numbers", numbers(70, 90))
save_forms("points", numbers(11, 3))
save_forms("matrices", numbers(4, 5, 2, 3))
np.save("latin", np.array([(n + 0.5,) for n in range(4)], [("größe", "<f8")]))
np.save("names", names(4))
np.save("unnamed", np.array([(n, n + 0.5) for n in range(4)], "i4, f8"))
np.save("phases", np.array([-2, 0, 300, -2]))
np.save("empty", numbers(0, 3))
