"""One triclinic frame through every interface, against DeePMD-kit's values.

A cubic cell would hide a transposed cell or virial. This one is smaller than the cutoff, too.
"""

import subprocess

import numpy as np
import pytest
from ase import Atoms
from ase.calculators.socketio import SocketServer
from lmp import compute
from server import client, first_values, serving, write_files
from support import BIN, PLAIN, Values, labelled, run

from dpsinter import DeepPot
from dpsinter.calculator import DP

FRAME, EXPECTED = labelled(PLAIN.parent / "reference/small-cell", upright=True)
ATOMS = Atoms(np.array([29, 47])[FRAME.types], FRAME.positions, cell=FRAME.cell, pbc=True)


def through_cli(folder, request):
    (folder / "set.000").mkdir()
    np.savetxt(folder / "type.raw", FRAME.types, fmt="%d")
    np.save(folder / "set.000/box.npy", FRAME.cell.reshape(1, 9))
    np.save(folder / "set.000/coord.npy", FRAME.positions.reshape(1, -1))
    run(BIN / "dpsinter", "test", "-m", PLAIN, "-s", folder, "-d", folder / "out")
    e, f, v = (np.loadtxt(folder / f"out.{name}.out") for name in "efv")
    return Values(e[1], f[:, 3:], v[9:].reshape(3, 3))


def through_c(folder, request):
    rows = [[len(FRAME.types)], *FRAME.cell]
    rows += [[type, *position] for type, position in zip(FRAME.types, FRAME.positions, strict=True)]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    lines = run(request.getfixturevalue("c_example"), PLAIN, input=text).stdout.splitlines()
    numbers = [[float(word) for word in line.split()[1:]] for line in lines[1:]]
    return Values(numbers[0][0], numbers[1:-3], numbers[-3:])


def through_python(folder, request):
    e, f, v = DeepPot(PLAIN).eval(FRAME.positions, FRAME.cell, FRAME.types)
    return Values(e.item(), f[0], v.reshape(3, 3))


def through_ase(folder, request):
    atoms = ATOMS.copy()
    atoms.calc = DP(PLAIN)
    virial = -atoms.get_stress(voigt=False) * atoms.get_volume()
    return Values(atoms.get_potential_energy(), atoms.get_forces(), virial)


def through_lammps(folder, request):
    return compute(folder, FRAME)


def through_ipi(folder, request):
    with serving(folder, write_files(folder, FRAME)) as server:
        client(folder)
        server.wait(60)
    return first_values(folder)


def through_ases_ipi_server(folder, request):
    """i-PI itself prints only six components of the virial, and few digits."""
    server = SocketServer(unixsocket=write_files(folder, FRAME)["host"], timeout=60)
    with subprocess.Popen([BIN / "dpsinter", "ipi", "client.json"], cwd=folder):
        try:
            results = server.calculate(ATOMS)
        finally:
            server.close()
    return Values(results["energy"], results["forces"], results["virial"])


@pytest.mark.parametrize(
    ("interface", "tolerance"),
    [
        (through_cli, 1e-8),
        (through_c, 1e-8),
        (through_python, 1e-8),
        (through_ase, 1e-8),
        (through_lammps, 1e-8),
        (through_ipi, 1e-5),
        (through_ases_ipi_server, 1e-6),
    ],
)
def test_every_interface_gives_the_same(tmp_path, request, interface, tolerance):
    assert np.abs(EXPECTED.virial).min() > 100 * tolerance
    interface(tmp_path, request).check(EXPECTED, tolerance)
