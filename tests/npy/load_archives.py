"""Checks what archives.rs has written, and the golden file."""

import os
import sys
import zipfile

import numpy as np
from samples import cells, everything, numbers

golden = os.path.join(os.path.dirname(os.path.abspath(__file__)), "golden/archive/state.npz")
os.chdir(sys.argv[1])

for path in ["state3.npz", golden]:
    archive = zipfile.ZipFile(path)
    assert archive.testzip() is None
    for entry in archive.infolist():
        assert entry.compress_type == zipfile.ZIP_STORED and entry.extract_version >= 45

    state = np.load(path)
    clock = state["clock"]
    assert clock.shape == () and clock["step"] == 300 and clock["time"] == 1.5
    assert clock["generator"].tolist() == [1, 2, 3, 2**32 - 1]
    assert np.array_equal(state["cells"], cells(4, 7))
    assert np.array_equal(state["fortran"], numbers(4, 7)) and state["fortran"].flags.f_contiguous
    assert state["everything"].tobytes() == everything(7).tobytes()
    assert state["empty"].shape == (0, 3)
    assert np.array_equal(state["größe"], numbers(3, 3)[2])
    assert state["settings"].decode() == "größe = 2\n"
    assert state["%2E%2E%2Fup"] == b""

assert zipfile.ZipFile("nothing.npz").namelist() == [] and np.load("nothing.npz").files == []
