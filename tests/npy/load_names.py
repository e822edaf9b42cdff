"""NumPy finds a harmless name as it is, and no entry leads out of the folder that it is unpacked in."""

import ntpath
import os
import sys
import zipfile

import numpy as np

os.chdir(os.path.join(sys.argv[1], "out"))
values, texts = np.load("values.npz"), np.load("texts.npz")
for name, nth in {"a/b": 1, '<&">': 6, "a\nb": 8, "100%": 17, "T (K): mean": 18, "温度": 19, "é" * 8192: 20}.items():
    assert values[name] == nth and texts[name] == str(nth).encode(), name
assert values[""] == 0

for path in ["values.npz", "texts.npz"]:
    entries = zipfile.ZipFile(path).infolist()
    assert len({entry.filename for entry in entries}) == 21
    for entry in entries:
        assert ntpath.normpath(ntpath.join("Z:\\inside", entry.filename)).startswith("Z:\\inside\\"), entry
        assert not entry.is_dir() and entry.filename == entry.orig_filename
