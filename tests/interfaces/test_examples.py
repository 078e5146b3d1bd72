"""The examples as they stand, through the installed commands."""

import json
import re
import shutil
import uuid

import numpy as np
import pytest
from ase import Atoms, units
from ase.io import write
from outputs import DIPOLE
from server import client, running
from support import BIN, COPPER, ROOT, close, edited_model, run


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


def lattice_constant(output):
    return float(re.search(r"^lattice constant: ([\d.]+) Angstrom", output, re.M)[1])


@pytest.mark.parametrize("launcher", [[], [BIN / "mpirun", "-np", 2]], ids=["alone", "mpirun"])
def test_lammps_finds_the_plugin_by_its_entry_point(examples, launcher):
    output = run(*launcher, BIN / "lmp", "-in", "in.copper", cwd=examples / "lammps").stdout
    assert re.search(r"^dpsinter [\d.]+ runs ../copper/model.pb", output, re.M)
    close(lattice_constant(output), 3.61, 0.03)


def test_ase(examples):
    close(lattice_constant(run(BIN / "python", examples / "ase/relax.py").stdout), 3.59, 0.01)


def test_the_infrared_spectrum_has_the_frequency_and_strength_of_a_vibration(examples):
    """One hydrogen atom swings, and the model's centres stay on their atoms."""
    folder, wavenumber, amplitude = examples / "infrared", 3000, 0.05

    def silence(description, tensors):
        description["type_map"] = ["O", "H", "Au"]
        for name in tensors:
            if name.startswith("fitting.") and ".layer.2." in name:
                tensors[name] = 0 * tensors[name]

    model = edited_model(DIPOLE, folder / "centres.dps", silence)
    swing = amplitude * np.sin(2 * np.pi * wavenumber * 2.998e-5 * 2 * np.arange(600))
    frames = [
        Atoms("OH2", [[0, 0, 0], [1 + x, 0, 0], [0, 1, 0]], cell=[9] * 3, pbc=True) for x in swing
    ]
    write(folder / "water.traj", frames)
    run(BIN / "python", "spectrum.py", "water.traj", model, cwd=folder)
    found, strength = np.loadtxt(folder / "spectrum.txt").T
    close(found[strength.argmax()], wavenumber, 10)
    # The integral of n·α over the wavenumber is the mean square current over 12 ε₀ c² V k T.
    current = units._e * amplitude * 1e-10 * 2 * np.pi * units._c * wavenumber * 100
    expected = current**2 / 2 / (12 * units._eps0 * units._c**2 * 729e-30 * units._k * 330)
    close(strength.sum() * found[1] * 1e4 / expected, 1, 0.02)


def test_ipi(examples):
    """Only the socket's name is changed, so that a run of the example itself is not disturbed."""
    folder, name = examples / "ipi", f"dpsinter-test-{uuid.uuid4().hex}"
    for path in (folder / "input.xml", folder / "client.json"):
        path.write_text(path.read_text().replace("dpsinter-copper", name))
    with running(folder, json.loads((folder / "client.json").read_text())) as server:
        client(folder)
        server.wait(60)
    table = np.loadtxt(folder / "copper.out")
    assert table[-1, 0] == 100 and np.ptp(table[:, 3]) < 0.01 * np.ptp(table[:, 2])


def test_c(c_example):
    output = run(c_example, COPPER, input=(ROOT / "examples/c/frame.txt").read_text()).stdout
    assert float(output.splitlines()[2].split()[1]) < -0.1, "the first atom is pushed back"
