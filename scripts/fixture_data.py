"""Seeded structures for make_fixtures.py, and their files in DeePMD-kit's deepmd/npy layout."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from numpy.typing import NDArray

ALLOY = ["Cu", "Ag"]

Arrays = dict[str, NDArray[np.float64]]


def distorted(crystal: Atoms, random: np.random.Generator, rattle: float, strain: float) -> Atoms:
    atoms = crystal.copy()
    shear = random.uniform(-strain, strain, (3, 3)) / 2
    deformation = np.eye(3) * (1 + random.uniform(-strain, strain)) + shear
    atoms.set_cell(atoms.cell.array @ deformation, scale_atoms=True)
    atoms.positions += random.normal(0, rattle, atoms.positions.shape)
    return atoms


def copper_frames(count: int, seed: int) -> list[Atoms]:
    """Cells of 32 atoms, from nearly perfect to about as disordered as at the melting point."""
    random = np.random.default_rng(seed)
    crystal = bulk("Cu", a=3.6, cubic=True).repeat(2)
    return [distorted(crystal, random, random.uniform(0.01, 0.12), 0.03) for _ in range(count)]


def alloy(repeats: tuple[int, int, int], cubic: bool, random: np.random.Generator) -> Atoms:
    crystal = bulk("Cu", a=3.85, cubic=cubic).repeat(repeats)
    crystal.symbols[random.permutation(len(crystal))[: len(crystal) * 2 // 5]] = "Ag"
    return crystal


def alloy_frames(count: int) -> list[Atoms]:
    random = np.random.default_rng(3)
    crystal = alloy((2, 2, 1), True, random)
    return [distorted(crystal, random, 0.12, 0.03) for _ in range(count)]


def reference_cases() -> dict[str, Atoms]:
    random = np.random.default_rng(4)
    # Triclinic and thinner than the cutoff, with an atom outside it.
    cell = distorted(alloy((3, 2, 1), False, random), random, 0.12, 0.04)
    cell.positions[0] += cell.cell[0] - 2 * cell.cell[2]
    # With a pair closer than any in training, and an atom that has no neighbours.
    cluster = distorted(alloy((2, 1, 1), True, random), random, 0.15, 0.02)
    cluster += Atoms("CuAg", [cluster.positions[0] - (0.9, 0.7, 0.6), (20, 1, 2)])
    cluster.pbc = False
    return {"small-cell": cell, "cluster": cluster}


def types_of(atoms: Atoms, type_map: Sequence[str]) -> list[int]:
    return [type_map.index(symbol) for symbol in atoms.symbols]


def geometry(frames: Sequence[Atoms]) -> Arrays:
    return {
        "coord": np.array([atoms.positions.ravel() for atoms in frames]),
        "box": np.array([atoms.cell.array.ravel() for atoms in frames]),
    }


def parameters(frames: int, atoms: int) -> Arrays:
    random = np.random.default_rng(frames)
    return {
        "fparam": random.normal((300, 1), (50, 0.2), (frames, 2)),
        "aparam": random.normal(2, 0.5, (frames, atoms)),
    }


def write_short_range_table(path: Path) -> None:
    """A screened repulsion for each of the three pairs of ALLOY, in the format of `use_srtab`."""
    r = np.linspace(0.5, 4.0, 36)
    shape = np.exp(-2 * r) / r * (1 - r / r[-1]) ** 2
    np.savetxt(path, np.column_stack([r, 300 * shape, 400 * shape, 550 * shape]))


def write_system(folder: Path, atoms: Atoms, type_map: Sequence[str], arrays: Arrays) -> None:
    """`atoms` gives the types and the periodicity. Each array has one entry per frame."""
    (folder / "set.000").mkdir(parents=True)
    (folder / "type_map.raw").write_text("".join(f"{name}\n" for name in type_map))
    (folder / "type.raw").write_text("".join(f"{index}\n" for index in types_of(atoms, type_map)))
    if not atoms.pbc.any():
        (folder / "nopbc").touch()
    for name, array in arrays.items():
        shape = (len(array),) if name == "energy" else (len(array), -1)
        np.save(folder / "set.000" / f"{name}.npy", array.reshape(shape).astype(np.float64))


def write_labelled(
    folder: Path, frames: Sequence[Atoms], type_map: Sequence[str], extra: Arrays | None = None
) -> None:
    """Writes frames of the same atoms with EMT's energies, forces and virials."""
    for atoms in frames:
        atoms.calc = EMT()
    labels = {
        "energy": np.array([atoms.get_potential_energy() for atoms in frames]),
        "force": np.array([atoms.get_forces() for atoms in frames]),
        "virial": np.array([-a.get_volume() * a.get_stress(voigt=False) for a in frames]),
    }
    write_system(folder, frames[0], type_map, geometry(frames) | labels | (extra or {}))
