"""Opens an XDMF file with one of the two readers that ParaView offers."""

import os

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader
from vtkmodules.vtkIOXdmf3 import vtkXdmf3Reader

READERS = [vtkXdmfReader, vtkXdmf3Reader]


def read(path, kind=vtkXdmfReader):
    """The file's times, and for each data set its arrays by name, with its points under None."""
    reader = kind()
    errors = []
    reader.AddObserver("ErrorEvent", lambda *event: errors.append(event))
    reader.SetFileName(os.path.abspath(path))
    reader.Update()
    assert not errors, path
    times = reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS())
    return times, [arrays(leaf) for leaf in leaves(reader.GetOutputDataObject(0))]


def leaves(data):
    if data is None or not data.IsA("vtkMultiBlockDataSet"):
        return [data] if data else []
    return [leaf for nth in range(data.GetNumberOfBlocks()) for leaf in leaves(data.GetBlock(nth))]


def arrays(data):
    values = data.GetPointData()
    each = (values.GetArray(nth) for nth in range(values.GetNumberOfArrays()))
    found = {array.GetName(): vtk_to_numpy(array).copy() for array in each}
    found[None] = np.array([data.GetPoint(nth) for nth in range(data.GetNumberOfPoints())])
    return found


def joined(pieces, key):
    """The pieces of a list as one, in the order of the array `key`."""
    whole = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    order = np.argsort(whole[key])
    return {name: values[order] for name, values in whole.items()}
