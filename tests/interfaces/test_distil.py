"""`dpsinter distil`, with ASE's EMT as a quick teacher."""

import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms
from ase.io import write
from lmp import lmp
from support import MODELS
from training import DPSINTER, ENVIRONMENT

import dpsinter
from dpsinter._active.explore import rattled
from dpsinter._active.labels import Labels
from dpsinter._active.teacher import Teacher
from dpsinter.calculator import DP

# It notes each frame, and fails on the third and the fifth that it is ever given.
TEACHER = """
from pathlib import Path
from ase.calculators.emt import EMT

class Fickle(EMT):
    def calculate(self, atoms, *arguments):
        with open("asked", "a") as file:
            print(atoms.positions.sum(), file=file)
        count = len(Path("asked").read_text().split())
        if count == 3:
            raise RuntimeError("no convergence")
        super().calculate(atoms, ["energy", "forces", "stress"], ["positions", "numbers"])
        self.results["forces"] *= float("nan") if count == 5 else 1
"""
FLAGS = ["--structure", "POSCAR", "--temperature", "900", "--pressure", "0"]
COMMAND = [DPSINTER, "distil", "--teacher", "fickle:Fickle", *FLAGS, "--max-labels", "48"]


def distil(folder, *words, check=True):
    done = subprocess.run(words, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == (0 if check else 1), done.stderr
    return done.stdout if check else done.stderr


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The first try is killed while it asks for labels."""
    folder = tmp_path_factory.mktemp("distil")
    write(folder / "POSCAR", bulk("Cu", cubic=True))
    (folder / "fickle.py").write_text(TEACHER)
    with subprocess.Popen(COMMAND, cwd=folder, env=ENVIRONMENT) as process:
        while len(list(folder.glob("student.labels/*/set.*"))) < 8:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    return folder, json.loads(distil(folder, *COMMAND, "--json", "--report", "report.html"))


def test_a_job_goes_on_and_survives_its_teacher(job):
    folder, found = job
    asked = (folder / "asked").read_text().split()
    # Only the frame that the teacher was working on can have been lost.
    assert len(asked) - 1 <= len(set(asked)) == found["teacher_calls"] <= 48
    assert found["failed_frames"] == 2
    assert len(list(folder.glob("student.labels/*/set.*"))) == found["teacher_calls"] - 2
    assert "It stopped" in (folder / "report.html").read_text()


def test_the_student_follows_its_teacher_and_knows_what_it_was_not_shown(job):
    folder, found = job
    atoms = bulk("Cu", a=3.64, cubic=True).repeat(3)
    atoms.rattle(0.08, seed=5)
    student, expected = DP(folder / "student.dps"), EMT().get_forces(atoms)
    assert np.linalg.norm(student.get_forces(atoms) - expected) < 0.05 * np.linalg.norm(expected)
    # The fresh frames come from chaotic runs, so rounding alone moves this share from 4% to 9%.
    share = found["errors"][0]["force_error"] / found["errors"][0]["force"]
    assert share < 0.12
    assert found["stopped_at"] == ("max_force_error" if share <= 0.05 else "max_labels")
    assert np.mean(student.results["guard_weights"] > 0) < 0.1
    atoms.center(vacuum=8, axis=2)
    forces = student.get_forces(atoms)
    assert 0.2 < np.mean(student.results["guard_weights"] > 0) < 1
    np.testing.assert_allclose(
        forces, DP(folder / "student.dps", engine="reference").get_forces(atoms), atol=1e-4
    )


def test_lammps_halts_on_novel_atoms_and_its_frames_extend_the_student(job):
    folder, found = job
    script = """
        units metal
        lattice fcc 3.62
        region box block 0 3 0 3 0 6
        create_box 1 box
        region slab block 0 3 0 3 0 1.9
        create_atoms 1 region slab
        mass 1 63.5
        pair_style deepmd student.dps
        pair_coeff * * Cu
        velocity all create 900 1
        fix 1 all nve
        compute guard all pair deepmd
        thermo_style custom step c_guard[1]
        variable novel equal c_guard[1]
        fix stop all halt 100 v_novel > 0.2 error continue
        dump 1 all custom 10 slab.dump id element x y z
        dump_modify 1 element Cu
        run 1000
        print "ended at $(step)"
    """
    output = lmp(folder, script).stdout
    assert "ended at 100\n" in output
    before = float(re.search(r"(\S+)% of the atom-steps in this run were unlike", output)[1])
    words = ["--frames", "slab.dump", "--max-labels", "24"]
    more = json.loads(distil(folder, *COMMAND[:-2], *words, "--json"))
    assert more["labels"] > found["labels"]
    after = float(re.search(r"(\S+)% of the atom-steps", lmp(folder, script).stdout)[1])
    assert after < before / 4


def test_a_removed_label_and_a_spent_budget_cost_no_call(job, tmp_path):
    folder = tmp_path / "copy"
    shutil.copytree(job[0], folder)
    asked = (folder / "asked").read_text()
    assert "raise --max-labels to" in distil(folder, *COMMAND[:-1], "24", check=False)
    assert (folder / "asked").read_text() == asked

    shutil.rmtree(min(folder.glob("student.labels/*/set.*")))
    index = json.loads((folder / "student.labels/distil.json").read_text())
    with ExitStack() as stack:
        labels = Labels(folder / "student.labels", Teacher(EMT(), index["teacher"]), "", stack)
        before = len(labels.frames)
        labels.add([labels.frames[0].repeat((1, 1, 2)), bulk("Cu", cubic=True).repeat((3, 2, 2))])
        labels.add(rattled([labels.frames[0]], 2))
    assert len(list(folder.glob("student.labels/*/set.*"))) == before + 4


def test_the_teacher_sees_moments_and_charges_and_each_structure_is_tested(tmp_path):
    seen = []

    class Watcher(EMT):
        def calculate(self, atoms, *arguments):
            seen.append((len(atoms), atoms.get_initial_magnetic_moments().sum(), atoms.info))
            super().calculate(atoms, *arguments)

    magnet, ion = bulk("Ni", cubic=True), bulk("Ni", cubic=True).repeat(2)
    magnet.set_initial_magnetic_moments([0.5] * 4)
    magnet.set_constraint(FixAtoms([0]))
    ion.set_initial_magnetic_moments(None)
    ion.info["charge"] = 1
    write(tmp_path / "ion.xyz", ion)
    found = dpsinter.distil(
        Watcher(),
        structure=[magnet, tmp_path / "ion.xyz"],
        temperature=[300, 300],
        pressure=[0],
        output=tmp_path / "student.dps",
        max_labels=24,
        allow_large_error=True,
    )
    assert found["teacher_calls"] == 24
    assert [(one["structure"], one["frames"]) for one in found["errors"]] == [("1", 4), ("2", 4)]
    states = {(atoms, moment, info.get("charge")) for atoms, moment, info in seen}
    assert states == {(64, 32, None), (32, 0, 1)}
    assert all(np.load(path).all() for path in tmp_path.glob("student.labels/*/set.*/force.npy"))


def test_what_is_refused_before_the_teacher_is_asked(job, tmp_path):
    folder, _ = job

    def refusal(teacher, *words):
        return distil(folder, DPSINTER, "distil", "--teacher", teacher, *FLAGS, *words, check=False)

    assert "its labels are from another teacher" in refusal("ase.calculators.emt:EMT")
    assert "big.pt: there is no such file" in refusal("big.pt")
    assert "POSCAR: " in refusal("fickle:Fickle", "-o", "POSCAR", "--report", "POSCAR")
    assert "max_labels is 5, expected 24" in refusal("fickle:Fickle", "--max-labels", "5")
    assert "install both in one environment" in refusal(MODELS / "refused/loc_frame.pb")
    with pytest.raises(dpsinter.Error, match="failed on 8 frames in a row"):
        dpsinter.distil(EMT(), output=tmp_path / "a", structure=bulk("Si"), temperature=300)
