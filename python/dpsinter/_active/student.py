"""A student is a small DPA-4C, which `dpsinter train` fits to the labels."""

import json
import os
import shutil
import subprocess
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms

from dpsinter._active.labels import Labels
from dpsinter._compress import compress
from dpsinter._native import Error
from dpsinter.calculator import DP

# These are the channels and the fitting net, from the fastest student to the most accurate.
SIZES = ((8, (32, 32)), (32, (48, 48)), (64, (96, 96, 96)), (128, (192, 192, 192)))
# A round's student needs only to explore and to show its error, so it trains briefly.
STEPS_PER_LABEL, LEAST_STEPS, MOST_STEPS = 30, 1500, 30_000


@dataclass
class Student:
    file: Path
    size: int
    threads: int | None

    def calculator(self) -> DP:
        return DP(self.file, threads=self.threads)

    def describe(self) -> dict[str, Any]:
        return {"channels": SIZES[self.size][0], "neuron": list(SIZES[self.size][1])}

    def with_novelty(self, labels: Labels, reach: float, output: Path) -> "Student":
        """The labelled frames become the familiar ones."""
        recipe: list[Any] = [{"name": "guard", "reach": reach}]
        compress(self.file, output, data=labels.folder, recipe=recipe, threads=self.threads)
        return Student(output, self.size, self.threads)

    def errors(self, frames: list[Atoms]) -> dict[str, float]:
        """Returns RMS values, in eV/Å and eV per atom."""
        calculator = self.calculator()
        forces, energies = [], []
        for atoms in frames:
            forces.append(calculator.get_forces(atoms) - atoms.info["forces"])
            energies.append(
                (calculator.get_potential_energy(atoms) - atoms.info["energy"]) / len(atoms)
            )
        return {
            "force_error": _rms(np.concatenate(forces)),
            "force": _rms(np.concatenate([atoms.info["forces"] for atoms in frames])),
            "energy_error": _rms(np.array(energies)),
        }


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _input(labels: Labels, size: int, seed: int) -> dict[str, Any]:
    channels, neurons = SIZES[size]
    names = sorted({name for atoms in labels.frames for name in atoms.symbols.species()})
    descriptor = {"type": "dpa4c", "channels": channels, "n_radial": 10}
    descriptor["radial_modes"] = 0 if len(names) == 1 else 4
    prefactors = {"e": 5, "f": 100, "v": 1, "rep": 5}
    if not any(labels.folder.glob("*/set.*/virial.npy")):
        del prefactors["v"]
    steps = int(np.clip(STEPS_PER_LABEL * len(labels.frames), LEAST_STEPS, MOST_STEPS))
    return {
        "model": {
            "type_map": names,
            "descriptor": descriptor,
            "fitting_net": {"neuron": neurons, "activation_function": "silu", "resnet_dt": False},
            "data_stat_nbatch": 64,
        },
        "optimizer": {"type": "SOAP"},
        "learning_rate": {"type": "wsd", "start_lr": 0.01, "stop_lr": 1e-5, "warmup_steps": 50}
        | {"decay_phase_ratio": 0.9, "decay_type": "linear"},
        "loss": {
            f"{end}_pref_{term}": value
            for term, value in prefactors.items()
            for end in ("start", "limit")
        },
        "training": {
            "training_data": {"systems": str(labels.folder.resolve()), "batch_size": 1},
            "numb_steps": steps,
            "disp_freq": steps,
            "save_freq": steps,
            "seed": seed,
        },
    }


def _command() -> str:
    """It is installed with the package: in an environment, for one user, or with pip's --target."""
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = [
        *(Path(__file__).parents[2] / name for name in ("dpsinter.scripts", "bin")),
        *(sysconfig.get_path("scripts", x) for x in schemes),
    ]
    found = shutil.which(
        "dpsinter", path=os.pathsep.join([*map(str, folders), *os.get_exec_path()])
    )
    if found is None:
        raise Error("the command dpsinter, which trains the student, is not on PATH")
    return os.path.abspath(found)


def train(labels: Labels, size: int, work: Path, threads: int | None, seed: int = 1) -> Student:
    folder = work / str(time.monotonic_ns())
    folder.mkdir()
    (folder / "input.json").write_text(json.dumps(_input(labels, size, seed)))
    program, flags = _command(), ["--threads", str(threads)] if threads else []
    for words in (["train", "input.json", "--no-mpi", *flags], ["freeze"]):
        done = subprocess.run([program, *words], cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise Error(f"the student's training failed: {done.stderr.strip()[-400:]}")
    return Student(folder / "frozen_model.dps", size, threads)
