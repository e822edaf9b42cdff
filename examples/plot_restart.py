"""Plots a checkpoint of restart.rs: python3 plot_restart.py state.npz state.png"""

import sys

import matplotlib.pyplot as plt
import numpy as np

state = np.load(sys.argv[1])
cells = state["cells"]
figure, plots = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
for plot, field in zip(plots, ["food", "mould"]):
    figure.colorbar(plot.imshow(cells[field]))
    plot.set_title(f"{field} at step {state['step']}")
figure.savefig(sys.argv[2])
