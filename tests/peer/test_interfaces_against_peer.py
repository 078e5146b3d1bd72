"""The wheel beside real DeePMD-kit, TensorFlow and PyTorch, and its plugin against DeePMD-kit's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
WHEEL = ROOT / "build/beside-peer"
PLUGIN = WHEEL / "dpsinter/lib/dpsinter"
PLAIN = ROOT / "tests/fixtures/models/plain/model.pb"
SHARED = ROOT / os.environ.get("DPSINTER_SHARED", "../shared")


def run(folder, *command, **environment):
    folder.mkdir(exist_ok=True)
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


SCRIPT = f"""
import numpy as np
from ase import Atoms
from PACKAGE.calculator import DP
from PACKAGE.infer import DeepPot, calc_model_devi

data = "{PLAIN.parent}/reference/small-cell"
coord, box = np.load(data + "/set.000/coord.npy"), np.load(data + "/set.000/box.npy")
types = np.loadtxt(data + "/type.raw", dtype=int)
models = [DeepPot("{PLAIN}"), DeepPot("OTHER", auto_batch_size=False)]
outputs = [*models[0].eval(coord, box, types, atomic=True), *models[0].eval(coord, None, types)]
outputs.append(models[0].eval_descriptor(coord, box, types))
outputs.append(calc_model_devi(coord, box, types, models, "devi.out", atomic=True, relative=1))
atoms = Atoms(29 + 18 * types, coord[0].reshape(-1, 3), cell=box[0].reshape(3, 3), pbc=True)
atoms.calc = DP(model="{PLAIN}")
np.savez("out", *outputs, atoms.get_potential_energy(), atoms.get_forces(), atoms.get_stress())
"""


def test_a_script_needs_only_its_import_changed(tmp_path, other_model):
    for name in ("dpsinter", "deepmd"):
        script = SCRIPT.replace("PACKAGE", name).replace("OTHER", str(other_model))
        run(tmp_path / name, sys.executable, "-c", script, PYTHONPATH=str(WHEEL))
    ours, theirs = (np.load(tmp_path / name / "out.npz") for name in ("dpsinter", "deepmd"))
    assert len(theirs) == 13
    for key in theirs:
        np.testing.assert_allclose(ours[key], theirs[key], atol=1e-8, strict=True)
    ours, theirs = ((tmp_path / name / "devi.out").read_text() for name in ("dpsinter", "deepmd"))
    assert ours.splitlines()[:2] == theirs.splitlines()[:2]


@pytest.mark.parametrize("order", [1, -1])
def test_one_process_holds_every_framework(tmp_path, order):
    """DeePMD-kit makes TensorFlow's symbols global, and with them another protobuf."""
    imports = ["h5py", "torch", "tensorflow", "deepmd.tf", "dpsinter"][::order]
    program = f"""if True:
        import {", ".join(imports)}, numpy
        from deepmd.infer import DeepPot
        frame = numpy.array([[0, 0, 0, 0, 1, 2.0]]), None, [0, 1]
        ours, theirs = dpsinter.DeepPot("{PLAIN}"), DeepPot("{PLAIN}")
        numpy.testing.assert_allclose(ours.eval(*frame)[1], theirs.eval(*frame)[1], atol=1e-8)
        assert (torch.ones(300, 300) @ torch.ones(300, 300))[0, 0] == 300
        with h5py.File("frame.hdf5", "w") as file:
            file["type.raw"], file["set.000/coord.npy"], file["nopbc"] = [0, 1], frame[0], True
        assert dpsinter.compress("{PLAIN}", "out.dps", data="frame.hdf5")["atoms"] == 2
    """
    run(tmp_path, sys.executable, "-c", program, PYTHONPATH=str(WHEEL))


def both_plugins(tmp_path, script, *flags):
    """Runs in `theirs/task` and `ours/task`. Ours is loaded after theirs, and takes its name."""
    takeover = f"plugin unload pair deepmd\nplugin load {PLUGIN}/dpsinterplugin.so\n"
    for name, start in (("theirs", ""), ("ours", takeover)):
        task = tmp_path / name / "task"
        task.mkdir(parents=True, exist_ok=True)
        (task / "in.test").write_text(start + script)
        output = run(task, BIN / "lmp", "-in", "in.test", *flags)
        assert ("\ndpsinter 0." in output) == (name == "ours")
        assert ("lammps deepmd module" in output) == (name == "theirs")
    return tmp_path / "ours/task", tmp_path / "theirs/task"


def assert_same_deviations(ours, theirs, rows=None):
    ours, theirs = ours / "model_devi.out", theirs / "model_devi.out"
    assert ours.read_text().splitlines()[0] == theirs.read_text().splitlines()[0]
    np.testing.assert_allclose(np.loadtxt(ours)[:rows], np.loadtxt(theirs)[:rows], rtol=1e-5)


@pytest.mark.parametrize(
    ("units", "keywords"), [("metal", "atomic"), ("real", "relative 2 relative_v 3")]
)
def test_the_plugins_agree(tmp_path, other_model, units, keywords):
    script = f"""
        units {units}
        lattice fcc 4.2
        region box prism 0 2 0 2 0 2 0.1 0.05 -0.1
        create_box 3 box
        create_atoms 1 box
        set type 1 type/ratio 2 0.5 1
        set atom 5 type 3
        mass * 60
        displace_atoms all random 0.03 0.03 0.03 1
        pair_style deepmd {PLAIN} {other_model} out_freq 2 {keywords}
        pair_coeff * * Ag Cu NULL
        velocity all create 500 1
        fix 1 all nve
        compute e all pe/atom
        compute s all centroid/stress/atom NULL pair
        dump 1 all custom 6 atoms id fx fy fz c_e c_s[*]
        dump_modify 1 sort id format float %.12g
        run 6
    """
    ours, theirs = both_plugins(tmp_path, script)
    assert_same_deviations(ours, theirs)
    ours, theirs = (
        np.loadtxt((task / "atoms").read_text().split("ATOMS")[-1].splitlines()[1:])
        for task in (ours, theirs)
    )
    assert np.all(np.abs(ours - theirs) <= 1e-7 * np.abs(theirs).max(axis=0))


@pytest.mark.skipif(not (SHARED / "corpus").exists(), reason="there is no corpus")
def test_dp_gens_first_deviations_agree(tmp_path):
    source = SHARED / "corpus/published/na-committee"
    for side in (tmp_path / "ours", tmp_path / "theirs"):
        (side / "task/traj").mkdir(parents=True)
        shutil.copyfile(source / "conf.lmp", side / "task/conf.lmp")
        for index, name in enumerate(["model.pb", "model.1.pb", "model.2.pb", "model.3.pb"]):
            (side / f"graph.{index:03}.pb").symlink_to(source / name)
    tasks = both_plugins(tmp_path, (source / "in.lammps").read_text(), "-v", "restart", "0")
    assert_same_deviations(*tasks, rows=20)
