"""Saves archives as NumPy and zip tools do, and some that must be refused."""

import io
import os
import struct
import sys
import warnings
import zipfile
import zlib

import numpy as np
from samples import cells, numbers

golden = os.path.join(os.path.dirname(os.path.abspath(__file__)), "golden/archive/state.npz")
os.chdir(sys.argv[1])
warnings.simplefilter("ignore")
os.mkdir("forms")
os.mkdir("repacked")

members = {
    "heat": numbers(70, 90),
    "fortran": np.asfortranarray(numbers(70, 90)).astype(">f8"),
    "points": np.asfortranarray(numbers(2000, 3)),
    "cells": cells(900),
    "step": 300,
    "wide": np.asfortranarray(numbers(40, 40)),
    "note": "größe 温度",
    "bytes": b"plain",
    "温度": [0.5],
    "objects": np.array([{}, None]),
}
np.savez("forms/savez", **members)
np.savez_compressed("forms/savez_compressed", **members)


class Pipe(io.RawIOBase):
    """A stream that cannot seek, so that each entry's sizes follow its data."""

    def __init__(self, file):
        self.write = file.write


def entries(path):
    archive = zipfile.ZipFile(path)
    return [(name, archive.read(name)) for name in archive.namelist()]


def pack(target, pairs, method=zipfile.ZIP_STORED, comment=b""):
    with zipfile.ZipFile(target, "w", method) as archive:
        archive.comment = comment
        for name, data in pairs:
            archive.writestr(name, data)


def edit(path, change):
    with open(path, "rb") as file:
        data = bytearray(file.read())
    change(data)
    with open(path, "wb") as file:
        file.write(data)


def each_central_header(data):
    at = data.find(b"PK\1\2")
    while at >= 0:
        yield at
        at = data.find(b"PK\1\2", at + 46)


def set_field(offset, form, change):
    """Changes one field of every header in the directory."""

    def apply(data):
        for at in list(each_central_header(data)):
            struct.pack_into(form, data, at + offset, change(*struct.unpack_from(form, data, at + offset)))

    return apply


def repack(directory, pairs):
    pack(f"{directory}/without_zip64.npz", pairs)
    pack(f"{directory}/deflated.npz", pairs[::-1], zipfile.ZIP_DEFLATED)
    pack(f"{directory}/comment.npz", pairs, comment=b"a comment " * 6000)
    pack(f"{directory}/folders.npz", [("old/", b""), ("__MACOSX/._heat.npy", b"\0\5"), *pairs])
    pack(f"{directory}/twice.npz", [(name, b"stale") for name, _ in pairs] + pairs)
    for name, method in [("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED)]:
        with open(f"{directory}/descriptors_{name}.npz", "wb") as file:
            pack(Pipe(file), pairs, method)
    pack(f"{directory}/after_a_stub.npz", pairs)
    edit(f"{directory}/after_a_stub.npz", lambda data: data.__setitem__(slice(0), b"#!stub\n" * 9))
    pack(f"{directory}/unflagged_utf8.npz", pairs)
    edit(f"{directory}/unflagged_utf8.npz", set_field(8, "<H", lambda flags: flags & ~0x800))


repack("forms", entries("forms/savez.npz"))
repack("repacked", entries(golden))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


pack("both.npz", [("a.npy", npy(1.5)), ("a", "text"), ("run/a.npy", npy(2.5)), ("latin", b"\xe9")])
pack("escapes.npz", ((f"%{'25' * 30_000}2F{nth}", b"") for nth in range(8)))
pack("code_page.npz", [("grX.npy", npy(1.5))])
edit("code_page.npz", lambda data: data.__setitem__(slice(None), data.replace(b"grX", b"gr\x94")))

list_of = [("a.npy", npy(numbers(5000)))]
pack("bzip2.npz", list_of, zipfile.ZIP_BZIP2)
pack("encrypted.npz", list_of)
edit("encrypted.npz", set_field(8, "<H", lambda flags: flags | 1))
pack("short_member.npz", [("a.npy", list_of[0][1][:-1])])
pack("beyond_the_end.npz", list_of)
edit("beyond_the_end.npz", set_field(20, "<Q", lambda sizes: 0x7000_0000_7000_0000))
for name, change in {
    "wrong_crc": set_field(16, "<I", lambda crc: crc ^ 1),
    "claims_gigabytes": set_field(24, "<I", lambda size: 0xF000_0000),
    "claims_more": set_field(24, "<I", lambda size: size + 100),
    "cut_stream": set_field(20, "<I", lambda size: size // 2),
    "garbled": lambda data: data.__setitem__(slice(2000, 2100), b"\xff" * 100),
}.items():
    pack(f"{name}.npz", list_of, zipfile.ZIP_DEFLATED)
    edit(f"{name}.npz", change)
pack("claims_less.npz", [("a.npy", list_of[0][1] + bytes(50 << 20))], zipfile.ZIP_DEFLATED)
edit("claims_less.npz", set_field(24, "<I", lambda size: len(list_of[0][1])))

np.savez_compressed("zeros", a=np.zeros(1 << 20))
np.savez_compressed("many_planes", a=np.zeros((160, 1025), "u1", order="F"))
pack("long_text.npz", [("a", bytes((64 << 20) + 1))], zipfile.ZIP_DEFLATED)
pack("many.npz", ((str(nth), b"") for nth in range(100_001)))
pack("long_names.npz", ((f"{nth:060000}", b"") for nth in range(450)))

# Five gibibytes of zeros: the blocks of one mebibyte stand alone, so they can be repeated.
deflate = zlib.compressobj(wbits=-15)
header = io.BytesIO()
np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (5 << 27,)})
stream = deflate.compress(header.getvalue()) + deflate.flush(zlib.Z_FULL_FLUSH)
stream += (deflate.compress(bytes(1 << 20)) + deflate.flush(zlib.Z_FULL_FLUSH)) * (5 << 10) + deflate.flush()
with zipfile.ZipFile("huge.npz", "w") as archive:
    archive.writestr("a.npy", stream)
    entry = archive.getinfo("a.npy")
    entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, len(header.getvalue()) + (5 << 30)
