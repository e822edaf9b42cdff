"""The matrices of matrices.rs, built by NumPy alone."""

import numpy as np


def matrices(count, rows, columns, dtype="<f8"):
    """Entry (i, j) of matrix n is 100 n + 10 i + j."""
    shape = (count, rows, columns)
    return np.fromfunction(lambda n, i, j: 100 * n + 10 * i + j, shape).astype(dtype)


def bodies(count, by_columns=False):
    """`by_columns` gives what version 1 of the format has."""
    fields = {
        "alive": np.arange(count) % 2 == 1,
        "stress": matrices(count, 3, 3),
        "wide": matrices(count, 2, 3),
        "row": matrices(count, 1, 3),
        "turns": np.stack([matrices(count, 2, 2, "<f4")] * 2, axis=1),
        "padded": matrices(count, 3, 3, "<f4"),
        "place": matrices(count, 3, 1)[..., 0],
    }
    if by_columns:
        fields["padded"] = matrices(count, 4, 3, "<f4")
        for name in ["stress", "wide", "row", "turns", "padded"]:
            fields[name] = fields[name].swapaxes(-1, -2)
    array = np.zeros(count, [(name, it.dtype, it.shape[1:]) for name, it in fields.items()])
    for name, values in fields.items():
        array[name] = values
    return array
