"""Our libdeepmd_c.so against DeePMD-kit's, and under the clients from DeePMD-kit's wheel."""

import json
import os
import re
import socket
import struct
import subprocess
import sys
import uuid
from importlib.util import find_spec
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
OURS = ROOT / "build/lib/dpsinter/deepmd/libdeepmd_c.so"
SITE = Path(find_spec("deepmd").origin).parents[1]
THEIRS = SITE / "deepmd/lib"
PLAIN = ROOT / "tests/fixtures/models/plain/model.pb"
FOLDERS = [SITE / "tensorflow", SITE / "tensorflow/python", THEIRS, Path(sys.prefix) / "lib"]
# The loader then names every library that the process opens.
ENVIRONMENT = os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, FOLDERS)), "LD_DEBUG": "files"}
ENVIRONMENTS = {"theirs": ENVIRONMENT, "ours": ENVIRONMENT | {"LD_PRELOAD": str(OURS)}}


def require_its_own_library(side, messages):
    assert bool(re.search("init: .*lib(tensorflow|torch)", messages)) == (side == "theirs")


def run(side, folder, *command):
    folder.mkdir(exist_ok=True)
    options = {"capture_output": True, "text": True, "timeout": 300}
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENTS[side], **options)
    assert done.returncode == 0, done.stdout + re.sub(r"(?m)^ +\d+:.*\n", "", done.stderr)
    require_its_own_library(side, done.stderr)


def test_ours_has_every_function():
    def functions(library):
        command = ["nm", "-D", "--defined-only", "--format=just-symbols", library]
        return set(re.findall("(?m)^DP_.*", subprocess.check_output(command, text=True)))

    theirs = functions(THEIRS / "libdeepmd_c.so")
    assert len(theirs) > 150 and not theirs - functions(OURS)


def test_its_lammps_plugin_with_a_committee(tmp_path, other_model):
    (tmp_path / "in.test").write_text(f"""
        plugin load {THEIRS}/libdeepmd_lmpplugin.so
        units metal
        lattice fcc 4.2
        region box prism 0 2 0 2 0 2 0.1 0.05 -0.1
        create_box 3 box
        create_atoms 1 box
        set type 1 type/ratio 2 0.5 1
        set atom 5 type 3
        mass * 60
        displace_atoms all random 0.03 0.03 0.03 1
        pair_style deepmd {PLAIN} {other_model} out_freq 2 atomic
        pair_coeff * * Ag Cu NULL
        velocity all create 500 1
        fix 1 all nve
        compute e all pe/atom
        compute s all centroid/stress/atom NULL pair
        dump 1 all custom 6 atoms id fx fy fz c_e c_s[*]
        dump_modify 1 sort id format float %.12g
        run 6
    """)
    found = []
    for side in ENVIRONMENTS:
        run(side, tmp_path / side, SITE / "lammps/lmp", "-in", "../in.test")
        atoms = np.loadtxt((tmp_path / side / "atoms").read_text().splitlines()[-32:])
        found.append((atoms, np.loadtxt(tmp_path / side / "model_devi.out")))
    (their_atoms, their_deviations), (atoms, deviations) = found
    assert np.all(np.abs(atoms - their_atoms) <= 1e-7 * np.abs(their_atoms).max(axis=0))
    np.testing.assert_allclose(deviations, their_deviations, rtol=1e-5)


def forces_from_dp_ipi(side, folder, positions, cell):
    """Plays i-PI's part for one frame, and returns the energy, forces and virial that come back."""
    name = f"dpsinter-test-{uuid.uuid4().hex}"
    (folder / "start.xyz").write_text("4\n\n" + "Cu 0 0 0\nAg 0 0 0\n" * 2)
    config = {"verbose": False, "use_unix": True, "host": name, "port": 1}
    config |= {"graph_file": str(PLAIN), "coord_file": "start.xyz", "atom_type": {"Cu": 0, "Ag": 1}}
    (folder / "client.json").write_text(json.dumps(config))
    with socket.socket(socket.AF_UNIX) as server, (folder / "log").open("w") as log:
        server.bind(f"/tmp/ipi_{name}")
        server.listen()
        server.settimeout(200)
        command, options = [THEIRS / "dp_ipi", "client.json"], {"stdout": log, "stderr": log}
        client = subprocess.Popen(command, cwd=folder, env=ENVIRONMENTS[side], **options)
        try:
            stream = server.accept()[0].makefile("rwb")
            frame = cell.T.tobytes() + np.linalg.inv(cell.T).tobytes() + struct.pack("i", 4)
            stream.write(b"POSDATA     " + frame + positions.tobytes() + b"GETFORCE    ")
            stream.flush()
            answer = stream.read(12 + 8 + 4 + 8 * (12 + 9))
        finally:
            client.kill()
            client.wait()
            os.unlink(f"/tmp/ipi_{name}")
    require_its_own_library(side, (folder / "log").read_text())
    return np.frombuffer(answer[12:20] + answer[24:])


def test_its_ipi_client(tmp_path):
    cell = np.array([[8, 0, 0], [0.7, 8.2, 0], [-0.4, 0.5, 7.9]])
    positions = np.array([[0, 0, 0.2], [0.1, 4, 4], [4.2, 0, 3.9], [4, 4.1, 0]])
    theirs, ours = (forces_from_dp_ipi(side, tmp_path, positions, cell) for side in ENVIRONMENTS)
    assert np.abs(theirs[1:13]).max() > 1e-6
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


TENSORS = """
import sys, numpy as np
sys.path.insert(0, "{root}/tests/interfaces")
from deepmd_c import Library, with_ghosts

library, random = Library(sys.argv[1]), np.random.default_rng(1)
cell = np.array([[8.4, 0, 0], [0.7, 8.2, 0], [-0.4, 0.5, 7.9]])
positions = (np.array(list(np.ndindex(3, 3, 3))) / 3 + 0.1) @ cell + random.normal(0, 0.2, (27, 3))
types = np.sort(np.arange(27, dtype=np.int32) % 3)
found = []
for name in ("dipole", "polar"):
    model = library.new("DeepTensor", f"{heads}/{{name}}/model.pb".encode())
    found += library.tensors("DeepTensorCompute", model, 27, positions, types, cell, atoms=27)
    assert library.text("DeepTensorCheckOK", model) == ""

# Wannier centres have types past the model's, and come after the local atoms.
selected = np.flatnonzero(types != 1)
types = np.append(types, np.full(18, 3, np.int32))
positions, owners, lists = with_ghosts(cell, np.vstack([positions, positions[selected] + 0.1]), 6)
atoms = positions.shape[0], positions, types[owners], cell
listed = len(owners) - 45, library.neighbor_list(range(45), lists)
path = b"{heads}/dplr/model.pb", 0, b"dipole_charge"
pairs = np.array([selected, range(27, 45)], np.int32).T.copy()
found += [np.zeros(3 * len(owners)), np.zeros(9)]
model = library.new("DipoleChargeModifierWithParam", *path)
field = random.normal(0, 1, (45, 3))
inputs = *atoms, pairs, 18, field, *listed
library.call("DipoleChargeModifierComputeNList", model, *inputs, *found[-2:])
assert library.text("DipoleChargeModifierCheckOK", model) == ""
np.savez("found", *found)
"""


def test_tensors_and_the_dipole_modifier(tmp_path):
    maker = [sys.executable, ROOT / "scripts/make_head_fixtures.py", "--whole", tmp_path]
    subprocess.run([*maker, "dipole", "polar", "dplr"], check=True)
    script = TENSORS.format(root=ROOT, heads=tmp_path)
    for side, library in (("theirs", THEIRS / "libdeepmd_c.so"), ("ours", OURS)):
        run(side, tmp_path / side, sys.executable, "-c", script, library)
    theirs, ours = (np.load(tmp_path / side / "found.npz") for side in ENVIRONMENTS)
    assert len(theirs) == 12
    for key in theirs:
        assert theirs[key].any()
        np.testing.assert_allclose(ours[key], theirs[key], atol=1e-7, err_msg=key)
