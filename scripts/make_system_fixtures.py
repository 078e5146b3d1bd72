"""Writes tests/fixtures/systems with dpdata, ASE, LAMMPS, NumPy and h5py.

Run it with the peer's Python (`make peer`). Every file holds the same made-up triclinic frames,
whose values tests/systems/sample.h repeats.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import ase.io
import dpdata
import h5py
import lmdb
import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms
from dpdata.data_type import Axis, DataType
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "systems"

NAMES = ["O", "H", "Na"]
TYPES = np.array([0, 1, 1, 2, 0])
# Lower triangular, so that LAMMPS needs no rotation, with three different tilts.
CELL = np.array([[6.0, 0.0, 0.0], [1.5, 5.0, 0.0], [-1.0, 0.75, 7.0]])
# The last atom is outside the cell.
POSITIONS = np.array(
    [[1.0, 1.25, 1.5], [1.75, 1.5, 2.0], [0.5, 2.0, 1.0], [4.0, 3.5, 5.25], [7.5, -1.0, 3.0]]
)
STRESS = np.array([0.01, 0.02, 0.03, 0.04, 0.05, 0.06])


def ramp(start: float, *shape: int) -> NDArray[np.float64]:
    """Values that all differ and are exact in float32: start, start + 1/8, and so on."""
    return start + np.arange(np.prod(shape), dtype=np.float64).reshape(shape) / 8


def frame(index: int) -> dict[str, Any]:
    """One frame, under dpdata's names."""
    return {
        "cells": CELL * (1 + index / 8),
        "coords": POSITIONS + index / 4,
        "energies": -10.5 - index,
        "forces": ramp(index - 1, 5, 3),
        "virials": ramp(index + 2, 3, 3),
        "atom_ener": ramp(index + 3, 5),
        "atom_virial": ramp(index + 4, 5, 9),
        "fparam": ramp(index + 5, 2),
        "aparam": ramp(index + 6, 5, 2),
    }


def labelled_system(count: int) -> dpdata.LabeledSystem:
    frames = [frame(index) for index in range(count)]
    data: dict[str, Any] = {key: np.array([f[key] for f in frames]) for key in frames[0]}
    data.update(atom_names=list(NAMES), atom_numbs=[2, 2, 1], atom_types=TYPES, orig=np.zeros(3))
    return dpdata.LabeledSystem(data=data)


def write_with_dpdata() -> None:
    dpdata.LabeledSystem.register_data_type(
        DataType("atom_ener", np.ndarray, (Axis.NFRAMES, Axis.NATOMS), required=False),
        DataType("atom_virial", np.ndarray, (Axis.NFRAMES, Axis.NATOMS, 9), required=False),
        DataType("fparam", np.ndarray, (Axis.NFRAMES, 2), required=False),
        DataType("aparam", np.ndarray, (Axis.NFRAMES, Axis.NATOMS, 2), required=False),
    )
    system = labelled_system(3)
    system.to("deepmd/npy", "npy", set_size=2, prec=np.float32)
    system.to("deepmd/raw", "raw")
    system.to("deepmd/hdf5", "dpdata.hdf5", set_size=2)
    system.to("vasp/poscar", "dpdata.poscar")
    system.to("lammps/lmp", "dpdata.lmp")
    labelled_system(3).to("deepmd/npy/mixed", "mixed")
    molecule = dpdata.System(data={**labelled_system(1).data, "nopbc": True})
    molecule.to("deepmd/npy", "nopbc")
    write_lmdb(system)


def write_lmdb(system: dpdata.LabeledSystem) -> None:
    """Its records are also the seeds of the fuzzer."""
    system.to("deepmd/lmdb", "dpdata.lmdb")
    Path("dpdata.lmdb/lock.mdb").unlink(missing_ok=True)
    Path("lmdb-records").mkdir()
    with lmdb.open("dpdata.lmdb", readonly=True, lock=False) as data, data.begin() as records:
        for name, key in (("frame", b"000000000000"), ("metadata", b"__metadata__")):
            Path("lmdb-records", name).write_bytes(records.get(key) or b"")


def atoms_of(index: int) -> Atoms:
    values = frame(index)
    symbols = [NAMES[t] for t in TYPES]
    return Atoms(symbols, positions=values["coords"], cell=values["cells"], pbc=True)


def write_with_ase() -> None:
    images = []
    for index in range(3):
        values, atoms = frame(index), atoms_of(index)
        atoms.info.update(virial=values["virials"], fparam=values["fparam"], note='a "b" c=d')
        atoms.new_array("aparam", values["aparam"])
        atoms.calc = SinglePointCalculator(
            atoms, energy=values["energies"], forces=values["forces"], energies=values["atom_ener"]
        )
        images.append(atoms)
    ase.io.write("ase.xyz", images, format="extxyz")
    ase.io.write("ase.xdatcar", images, format="vasp-xdatcar")

    slab = atoms_of(0)
    slab.pbc = (True, False, True)
    slab.calc = SinglePointCalculator(slab, stress=STRESS)
    ase.io.write("slab.xyz", slab, format="extxyz")
    slab.info.update({"REF_energy": -0.25, "energy-unit": "hartree", "stress_unit": "GPa"})
    ase.io.write("units.xyz", slab, format="extxyz")

    atoms = atoms_of(0)
    ase.io.write("plain.xyz", atoms, format="xyz")
    ase.io.write("cartesian.poscar", atoms, format="vasp")
    ase.io.write("vasp4.poscar", atoms, format="vasp", vasp5=False)
    for style in ("charge", "full"):
        ase.io.write(f"{style}.lmp", atoms, format="lammps-data", atom_style=style, masses=True)
    atoms.set_constraint(FixAtoms([1]))
    atoms.set_velocities(ramp(0, 5, 3))
    ase.io.write("selective.poscar", atoms, format="vasp", direct=True)


def write_with_lammps() -> None:
    """LAMMPS wraps the atoms, and so writes image flags. The box does not start at the origin."""
    labels = " ".join(f"{t + 1} {name}" for t, name in enumerate(NAMES))

    def run(box: list[str], positions: NDArray[np.float64], output: str) -> None:
        commands = ["units metal", "atom_style atomic", *box, f"labelmap atom {labels}", "mass * 1"]
        for t, (x, y, z) in zip(TYPES, positions, strict=True):
            commands.append(f"create_atoms {t + 1} single {x} {y} {z} units box remap yes")
        commands += ["set atom 5 image 1 -1 0", "pair_style zero 3", "pair_coeff * *", output]
        program = [str(Path(sys.executable).parent / "lmp"), "-log", "none", "-screen", "none"]
        subprocess.run(program, input="\n".join(commands) + "\n", text=True, check=True)

    positions = POSITIONS.copy()
    positions[4] += CELL[1] - CELL[0]
    prism = ["region box prism -0.5 5.5 0.25 5.25 0.5 7.5 1.5 -1 0.75", "create_box 3 box"]
    run(prism, positions, "write_data lammps.lmp types labels")
    digits = "format float %.17g"
    run(
        prism,
        positions,
        f"write_dump all custom scaled.dump zs iz type xs ix id ys iy modify {digits}",
    )
    names = f"element {' '.join(NAMES)} sort -2 units yes time yes {digits}"
    run(prism, positions, f"write_dump all custom named.dump element id xu yu zu modify {names}")

    # The same frame with x, y and z turned into y, z and x. LAMMPS turns the positions itself.
    vectors = np.roll(CELL, 1, axis=1)
    axes = " ".join(f"a{k + 1} {x} {y} {z}" for k, (x, y, z) in enumerate(vectors))
    general = [
        f"lattice custom 1 {axes} basis 0 0 0 triclinic/general",
        "create_box 3 NULL 0 1 0 1 0 1",
    ]
    run(general, positions, "write_data general.lmp triclinic/general")
    turned = f"triclinic/general yes {digits}"
    run(
        general,
        positions,
        f"write_dump all custom general.dump id typelabel x y z ix iy iz modify {turned}",
    )


def write_with_numpy() -> None:
    Path("arrays").mkdir()
    values = np.arange(24).reshape(2, 3, 4)
    for name, array, version in [
        ("f2", (values - 12).astype("<f2"), (1, 0)),
        ("f4-big", (values - 12).astype(">f4"), (2, 0)),
        ("f8-fortran", np.asfortranarray((values - 12).astype("<f8")), (3, 0)),
        ("i1", (values - 12).astype("i1"), (1, 0)),
        ("i2-big", (values - 12).astype(">i2"), (1, 0)),
        ("i8", (values - 12).astype("<i8"), (1, 0)),
        ("u1", (values + 200).astype("u1"), (1, 0)),
    ]:
        with open(f"arrays/{name}.npy", "wb") as stream:
            np.lib.format.write_array(stream, array, version)


def write_with_h5py() -> None:
    """Groups that dpdata does not write: a cycle, virtual atoms, and values that are not there."""

    def molecule(file: h5py.File, name: str) -> h5py.Group:
        group = file.create_group(name)
        group["type.raw"] = np.zeros(5, dtype=int)
        group["nopbc"] = True
        return group

    coord, row = "set.000/coord.npy", POSITIONS.reshape(1, 15)
    with h5py.File("groups.hdf5", "w", libver=("v110", "v110")) as file:
        mixed = molecule(file, "good/mixed")
        mixed.create_dataset("type_map.raw", data=NAMES, dtype=h5py.string_dtype())
        mixed.create_dataset(coord, data=row.astype(">f4"), compression="gzip", shuffle=True)
        mixed["set.000/real_atom_types.npy"] = [[2, 1, -1, 0, -1]]
        mixed["hard_cycle"] = file["good"]
        mixed["soft_cycle"] = h5py.SoftLink("/good")

        molecule(file, "bad/link")[coord] = h5py.ExternalLink("dpdata.hdf5", coord)
        outside = [("raw/coord.raw", 0, 120)]
        molecule(file, "bad/storage").create_dataset(coord, (1, 15), "f8", external=outside)
        molecule(file, "bad/vast").create_dataset(coord, (10**8, 15), "f8", chunks=(1, 15))
        molecule(file, "bad/lzf").create_dataset(coord, data=row, compression="lzf")
        partial = molecule(file, "bad/partial").create_dataset(
            coord, (2, 15), "f8", chunks=(1, 15), compression="gzip"
        )
        partial[0] = row[0]


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    os.chdir(FOLDER)
    write_with_dpdata()
    write_with_ase()
    write_with_lammps()
    write_with_numpy()
    write_with_h5py()


if __name__ == "__main__":
    main()
