"""Calls a libdeepmd_c.so, ours or DeePMD-kit's, as a C program would. It needs only NumPy."""

import ctypes

import numpy as np


def address(value):
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return int(value) if isinstance(value, np.integer) else value


class Library:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def call(self, name, *arguments, gives=None):
        function = getattr(self.library, f"DP_{name}")
        function.restype = gives
        return function(*map(address, arguments))

    def new(self, name, *arguments):
        return ctypes.c_void_p(self.call(f"New{name}", *arguments, gives=ctypes.c_void_p))

    def text(self, name, model):
        pointer = ctypes.c_void_p(self.call(name, model, gives=ctypes.c_void_p))
        text = ctypes.string_at(pointer).decode()
        self.call("DeleteChar", pointer)
        return text

    def results(self, name, model, *inputs, rows=1, atoms, dtype=np.float64):
        """The energies, forces, virials, atomic energies and atomic virials."""
        sizes = (3 * atoms, 9, atoms, 9 * atoms)
        arrays = [np.zeros(rows), *(np.zeros((rows, size), dtype) for size in sizes)]
        self.call(name, model, *inputs, *arrays)
        return arrays

    def tensors(self, name, model, *inputs, atoms):
        """The total, its forces and virials, the atomic values and the atomic virials."""
        width = self.call("DeepTensorGetOutputDim", model, gives=ctypes.c_int)
        total, forces, virial, virials = (np.zeros(width * n) for n in (1, 3 * atoms, 9, 9 * atoms))
        values, size = ctypes.POINTER(ctypes.c_double)(), ctypes.c_int()
        outputs = total, forces, virial, ctypes.byref(values), virials, ctypes.byref(size)
        self.call(name, model, *inputs, *outputs)
        return [total, forces, virial, np.array(values[: size.value]), virials]

    def neighbor_list(self, centres, lists, kind="Nlist"):
        """`lists` is in the order of `centres`. The arrays last until the next call."""
        rows = [np.array(row, np.int32) for row in lists]
        counts = np.array([len(row) for row in rows], np.int32)
        starts = np.array([row.ctypes.data for row in rows], np.uintp)
        self.kept = rows, np.array(centres, np.int32), counts, starts
        return self.new(kind, len(rows), *self.kept[1:])


def with_ghosts(cell, positions, reach):
    """The positions with their images, the atom that each stands for, and the lists."""
    shifts = np.array(sorted(np.array(list(np.ndindex(3, 3, 3))) - 1, key=lambda s: any(s))) @ cell
    images = (shifts[:, None] + positions).reshape(-1, 3)
    near = np.linalg.norm(images - positions[:, None], axis=2) < reach
    kept = np.flatnonzero(near.any(axis=0))
    lists = [[j for j in np.flatnonzero(row[kept]) if j != i] for i, row in enumerate(near)]
    return images[kept], kept % len(positions), lists
