"""Reads and writes a checkpoint's trailer, from docs/formats.md alone."""

import ast
import struct

import numpy as np

START = b"\x93MPIDT\x02\x00"


def load(path):
    """The array, and what its trailer says."""
    with open(path, "rb") as file:
        array = np.load(file)
        rest = file.read()
    assert rest.startswith(START) and len(rest) % 64 == 0 and rest.endswith(b"\n")
    assert struct.unpack("<I", rest[8:12]) == (len(rest) - 12,)
    return array, ast.literal_eval(rest[12:].decode())


def save(path, array, enums=(), matrices=()):
    text = repr({"enums": list(enums), "matrices": list(matrices)}).encode()
    with open(path, "wb") as file:
        np.save(file, array)
        file.write(START + struct.pack("<I", len(text)) + text)
