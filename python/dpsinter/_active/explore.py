"""The frames that the teacher is asked about: rattled ones at first, and then those of dynamics."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from ase import Atoms, units
from ase.md.nptberendsen import NPTBerendsen
from ase.neighborlist import neighbor_list

from dpsinter._active.student import Student
from dpsinter._native import Error

# A smaller periodic cell allows too few motions.
LEAST_ATOMS = 48
# An axis that is not periodic gets this much vacuum on each side, in Å.
VACUUM = 8
# A run draws new velocities for each stretch, which is its thermostat, and keeps its last frame.
STRETCH_STEPS = 50
# A run has collapsed once a force is this large, in eV/Å, or it is this many times too hot.
LARGEST_FORCE, MOST_HEATING = 60, 4
# A barostat may change the volume by this factor. Beyond it, the substance has boiled away.
MOST_SWELLING = 2
# These keys of `info` describe a whole cell, which therefore cannot be repeated.
TOTALS = {"charge", "spin", "charge_spin"}
STATE_ARRAYS = {"initial_magmoms", "initial_charges"}


def as_start(atoms: Atoms) -> Atoms:
    """Returns a periodic cell with enough atoms. Only one that `is_bulk` has a pressure.

    It keeps what a teacher may read, such as magnetic moments and `info`.
    """
    start = atoms.copy()
    del start.constraints  # They would be applied to the teacher's forces.
    may_repeat = start.pbc.any() and not TOTALS & start.info.keys()
    while may_repeat and len(start) < LEAST_ATOMS:
        counts = np.ones(3, int)
        counts[np.where(start.pbc, start.cell.lengths(), np.inf).argmin()] = 2
        start = start.repeat(counts)
    if not start.pbc.all():
        start.center(vacuum=VACUUM, axis=tuple(np.flatnonzero(~start.pbc)))
    start.info["is_bulk"] = bool(start.pbc.all())
    start.pbc = True
    return start


def state_of(atoms: Atoms) -> set[str]:
    """Returns the names of what sets a structure's electronic state."""
    arrays = {name for name in STATE_ARRAYS if np.any(atoms.arrays.get(name, 0))}
    return arrays | (TOTALS & atoms.info.keys())


def _nearest_distances(atoms: Atoms, reach: float = 4) -> np.ndarray:
    nearest = np.full(len(atoms), float(reach))
    np.minimum.at(nearest, *neighbor_list("id", atoms, reach))
    return nearest


def rattled(starts: list[Atoms], count: int) -> Iterator[Atoms]:
    """The same starts always give the same frames, so a job that goes on finds them labelled."""
    random = np.random.default_rng(1)
    for index in range(count):
        atoms = starts[index % len(starts)].copy()
        nearest = _nearest_distances(atoms)
        strain = np.eye(3) * random.uniform(0.96, 1.06) + random.normal(0, 0.015, (3, 3))
        atoms.set_cell(atoms.cell @ strain, scale_atoms=True)
        steps = random.normal(size=(len(atoms), 3)).clip(-2, 2) * nearest[:, None]
        atoms.positions += steps * np.interp(index, (0, count), (0.015, 0.085))
        yield atoms


@dataclass
class Run:
    """A run goes on in each round from where it was, so slow changes such as melting have time."""

    start: Atoms
    temperature: float
    pressure: float | None  # This is in GPa, and None keeps the cell.
    frames: list[Atoms] = field(default_factory=list)  # Each has its `info["novelty"]`.
    collapsed: bool = False
    boiled: bool = (
        False  # Its volume reached the limit, and stayed there for the rest of the round.
    )

    def advance(self, student: Student, stretches: int, random: np.random.Generator) -> None:
        goes_on = self.frames and not self.collapsed and not self.boiled
        atoms = (self.frames[-1] if goes_on else self.start).copy()
        atoms.calc = student.calculator()
        self.frames, self.collapsed, self.boiled = [], False, False
        masses = atoms.get_masses()[:, None]
        step = min(3, 0.5 * np.sqrt(masses.min())) * units.fs
        dynamics = NPTBerendsen(
            atoms,
            step,
            temperature_K=self.temperature,
            pressure_au=(self.pressure or 0) * units.GPa,
            compressibility_au=0 if self.pressure is None else 0.01 / units.GPa,
            taup=100 * step,
            taut=1000 * step,
        )
        for _ in range(stretches):
            spread = np.sqrt(masses * units.kB * self.temperature)
            atoms.set_momenta(spread * random.normal(size=(len(atoms), 3)))
            self.collapsed = not all(self._step(dynamics) for _ in range(STRETCH_STEPS))
            if self.collapsed:
                return
            frame = atoms.copy()
            frame.wrap()
            frame.info["novelty"] = float(np.mean(atoms.calc.results["guard_weights"]))
            self.frames.append(frame)
            if atoms.get_volume() > MOST_SWELLING * self.start.get_volume():
                self.boiled, dynamics.compressibility = True, 0

    def _step(self, dynamics: NPTBerendsen) -> bool:
        atoms = dynamics.atoms
        try:
            dynamics.step()
            largest = np.abs(atoms.calc.results["forces"]).max()
        except Error:
            return False
        # A few atoms have a temperature that varies widely.
        hottest = self.temperature * (MOST_HEATING + 20 / len(atoms)) + 1000
        return bool(largest < LARGEST_FORCE and atoms.get_temperature() < hottest)

    def sample(self, count: int, random: np.random.Generator, by_novelty: bool) -> list[Atoms]:
        """Returns one frame from each of `count` equal parts of the run, so that they differ."""
        parts = [part for part in np.array_split(np.arange(len(self.frames)), count) if len(part)]
        scores = [frame.info["novelty"] if by_novelty else 0 for frame in self.frames]
        scores += 1e-9 * random.uniform(size=len(scores))
        return [self.frames[part[np.argmax(scores[part])]] for part in parts]


def runs_for(start: Atoms, temperature: float, pressures: list[float]) -> list[Run]:
    """With no pressure given, a bulk cell runs both at its own volume and at zero pressure."""
    asked: list[float | None] = [*pressures] or [None, 0]
    return [Run(start, temperature, one) for one in (asked if start.info["is_bulk"] else [None])]
