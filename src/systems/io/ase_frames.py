"""Writes the frames of any file that ASE reads to standard output, as extended XYZ.

The program holds this text, and runs it with the file's absolute path as its one argument. So it
needs ASE alone, and not the dpsinter package. ase.cpp reads what it reports.
"""

import sys

# "python -c" looks for modules in the working directory, which may hold anybody's files.
sys.path[:] = [folder for folder in sys.path if folder]

import os  # noqa: E402
import re  # noqa: E402
import shutil  # noqa: E402
import warnings  # noqa: E402
from typing import Any, BinaryIO  # noqa: E402

import numpy as np  # noqa: E402
from ase import Atoms  # noqa: E402
from ase.io import formats  # noqa: E402

# The program's own parsers are stricter than ASE's, so what they refuse stays refused.
OWN_FORMATS = {"extxyz", "xyz", "vasp", "vasp-xdatcar", "lammps-data", "lammps-dump-text"}
# The XYZ reader decides which of these entries are labels.
PASSED_ON = re.compile(r"[\w-]*(energ|force|virial|stress|param|unit)[\w-]*", re.I | re.ASCII)
# A site counts as full above this, which allows for the rounding of a refinement.
FULL_OCCUPANCY = 0.99


def report(kind: str, text: object = "") -> None:
    print(f"\ndpsinter-{kind}", *str(text).split(), file=sys.stderr, flush=True)


def numbers(values: np.ndarray) -> str:
    """Every digit is kept, and a matrix goes column by column."""
    return " ".join(map(repr, np.ravel(values, order="F").astype(float).tolist()))


def entries(atoms: Atoms) -> tuple[dict[str, Any], dict[str, Any]]:
    """The entries of the frame, and those that have a row for each atom."""
    keys, columns = dict(atoms.info), dict(atoms.arrays)
    results = dict(getattr(atoms.calc, "results", {}))
    # The forces are the gradient of the free energy.
    if results.get("free_energy") is not None:
        results["energy"] = results.pop("free_energy")
    for name, value in results.items():
        if name in ("forces", "energies", "stresses"):
            columns[name] = value
        elif name in ("energy", "stress", "virial"):
            keys[name] = value
    return keys, columns


def as_xyz(atoms: Atoms) -> str:
    for site in atoms.info.get("occupancy", {}).values():
        if max(site.values()) < FULL_OCCUPANCY:
            raise ValueError(f"a site is only partly occupied, by {site}; choose its atom first")
    keys, columns = entries(atoms)
    properties = "species:S:1:pos:R:3"
    rows = [f"{atom.symbol} {numbers(atom.position)}" for atom in atoms]
    for name, column in columns.items():
        column = np.asarray(column)
        if PASSED_ON.fullmatch(name) and column.dtype.kind in "fi":
            properties += f":{name}:R:{column[0].size}"
            rows = [f"{row} {numbers(column[index])}" for index, row in enumerate(rows)]
    flags = " ".join("FT"[int(flag)] for flag in atoms.pbc)
    info = f'Lattice="{numbers(atoms.cell.array.T)}" pbc="{flags}" Properties={properties}'
    for name, value in keys.items():
        if not PASSED_ON.fullmatch(str(name)):
            continue
        if isinstance(value, str):
            info += ' {}="{}"'.format(name, re.sub(r'["\\\s]', " ", value))
        elif np.asarray(value).dtype.kind in "fi":
            info += f' {name}="{numbers(np.asarray(value))}"'
    return "\n".join([str(len(atoms)), info, *rows, ""])


def convert(path: str, output: BinaryIO) -> str:
    """Gives the outcome to report."""
    try:
        name = formats.filetype(path)
    except formats.UnknownFileTypeError:
        name = None
    if name not in formats.ioformats or name in OWN_FORMATS:
        if formats.get_compression(path)[1] is None:
            return "unknown"
        with formats.open_with_compression(path, "rb") as unpacked:
            shutil.copyfileobj(unpacked, output)
        return "done"
    found = False
    for atoms in formats.iread(path, ":", name, parallel=False, do_not_split_by_at_sign=True):
        if len(atoms) == 0:
            raise ValueError(f"as the format {name}, it has a frame with no atoms")
        output.write(as_xyz(atoms).encode())
        found = True
    if not found:
        raise ValueError(f"as the format {name}, it has no frames")
    return "done"


def main() -> None:
    # What ASE prints must not mix with the frames.
    sys.stdout.flush()
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.showwarning = lambda message, *_, **__: report("warning", message)
    output.write(b"\ndpsinter-ready\n")
    try:
        outcome = convert(sys.argv[1], output)
        output.flush()
        report(outcome)
    except Exception as error:
        report("error", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
