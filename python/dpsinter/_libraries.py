"""The compiled libraries inside the package."""

import ctypes
from pathlib import Path

_FOLDER = Path(__file__).parent / "lib"


def load_core() -> None:
    """Has the C library open the core, as it knows how to beside another protobuf or HDF5."""
    ctypes.CDLL(str(_FOLDER / "libdpsinter.so.1")).dpsinter_version()


def plugin_folder() -> str:
    """The `lammps.plugins` entry point, through which PyPI's LAMMPS finds the pair styles."""
    return str(_FOLDER / "dpsinter")
