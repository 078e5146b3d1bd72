"""A run that tunes its own model, in LAMMPS, ASE and i-PI."""

import pickle
import re
import shutil

import ase.io
import numpy as np
import pytest
from ase import units
from ase.build import bulk
from ase.md import VelocityVerlet
from ase.optimize import BFGS
from lmp import lmp
from server import client, serving, write_files
from support import COPPER, PLAIN, ROOT, Frame, close

import dpsinter
from dpsinter import DeepPot
from dpsinter.calculator import DP

BUDGET = 1e-3
REDUCED = r"step (\d+): switched to \d+ descriptor values"
START = """
    units metal
    atom_modify map yes
    lattice fcc 3.6
    region box block 0 4 0 4 0 4
    create_box 1 box
    create_atoms 1 box
    mass 1 63.546
    velocity all create 600 1 loop geom
"""
DYNAMICS = """
    pair_coeff * * Cu
    timestep 0.002
    fix 1 all nve
    compute tuned all pair deepmd
    thermo_style custom step pe c_tuned[*]
    dump 1 all custom 25 run.dump id type x y z fx fy fz
    dump_modify 1 sort id format float %.12g
"""
FIGURES = 'print "figures $(c_tuned[2]) $(c_tuned[3]) $(c_tuned[4]) $(c_tuned[5])"'


def script(keywords, commands, model=COPPER):
    return f"{START}\npair_style deepmd {model} max_force_error {keywords}\n{DYNAMICS}\n{commands}"


def error_of(atoms, forces):
    exact = DeepPot(COPPER).eval(atoms.positions, atoms.cell.array, np.zeros(len(atoms), int))[1]
    return np.sqrt(np.mean((forces - exact[0]) ** 2))


def dumped_errors(folder):
    frames = ase.io.read(folder / "run.dump", ":", format="lammps-dump-text")
    return np.array([error_of(atoms, atoms.get_forces()) for atoms in frames])


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A crystal on two ranks, which then loses some atoms and gains one."""
    folder = tmp_path_factory.mktemp("tuned")
    commands = f"""
        replicate 2 2 2
        run 700
        {FIGURES}
        delete_atoms random count 4 yes all NULL 1
        create_atoms 1 single 0.5 0.5 0.5
        minimize 0 1 20 40
        run 50
    """
    keywords = f"{BUDGET} save tuned.dps report tuned.html"
    return folder, lmp(folder, script(keywords, commands), ranks=2).stdout


def test_lammps_starts_exact_tunes_and_measures_its_own_error(tuned):
    folder, output = tuned
    errors = dumped_errors(folder)
    first = int(re.search(REDUCED, output)[1])
    assert errors[0] < 1e-9 and errors[: first // 25].max() < 1e-5 < errors[first // 25 + 1]
    assert errors.max() < 1.5 * BUDGET
    share, logged, largest, gain = map(float, re.search(r"figures (.*)", output)[1].split())
    assert logged == pytest.approx(np.sqrt(np.mean(errors[:29] ** 2)), rel=0.3)
    assert share < 0.9 and logged < largest < 60 * BUDGET and gain > 0
    assert f"force error {logged:.1e}"[:-5] in output and "times as fast as the original" in output
    jumps = np.array(re.findall(r"jump in energy (\S+)", output), float)
    assert np.abs(jumps).max() < BUDGET / 10
    assert "Switches" in (folder / "tuned.html").read_text()


def test_a_saved_model_starts_fast_and_goes_on_learning(tuned, tmp_path):
    saved = tuned[0] / "tuned.dps"
    assert DeepPot(saved).has_guard()
    commands = f"run 100\n{FIGURES}\nfix 2 all temp/csvr 300 900 0.1 1\nrun 4000"
    output = lmp(tmp_path, script(f"{BUDGET} save again.dps", commands, saved)).stdout
    assert float(re.search(r"figures (\S+)", output)[1]) < 0.5
    assert re.search(REDUCED, output)
    assert dumped_errors(tmp_path).max() < 1.5 * BUDGET

    # The same input gives the same trajectory.
    first = (tmp_path / "run.dump").read_bytes()
    lmp(tmp_path, script(BUDGET, commands, saved))
    assert (tmp_path / "run.dump").read_bytes() == first


def test_a_large_system_with_an_empty_rank_is_checked_on_a_sample(tuned, tmp_path):
    slab = """
        replicate 3 3 2
        change_box all z final -4 110 units box
        run 25
    """
    commands = script(BUDGET, slab + FIGURES, tuned[0] / "tuned.dps")
    output = lmp(tmp_path, f"processors 1 1 2\n{commands}", ranks=2).stdout
    assert re.search(r"Nlocal: +2304 ave +4608 max +0 min", output)
    logged = float(re.search(r"figures \S+ (\S+)", output)[1])
    assert 0.2 < logged / dumped_errors(tmp_path)[-1] < 5


def test_save_never_costs_a_model(tuned, tmp_path):
    saved = shutil.copy(tuned[0] / "tuned.dps", tmp_path / "a.dps")
    before = saved.read_bytes()
    lmp(tmp_path, script(f"{BUDGET} save a.dps", "run 0"))
    assert saved.read_bytes() == before

    # A job that was too short to tune saves its original, and the next goes on from that.
    lmp(tmp_path, script(f"{BUDGET} save b.dps", "run 0"))
    lmp(tmp_path, script(f"{BUDGET} save b.dps", "run 0", "b.dps"))

    dpsinter.compress(COPPER, tmp_path / "own.dps")
    shutil.copy(ROOT / "tests/fixtures/dps/version-2/guarded/model.dps", tmp_path / "guarded.dps")
    for models, name in (
        (COPPER, "own.dps"),
        (COPPER, "guarded.dps"),
        (f"{COPPER} a.dps", "a.dps"),
    ):
        done = lmp(tmp_path, script(f"{BUDGET} save {name}", "run 0", models), check=False)
        assert done.returncode != 0 and "save would replace" in done.stdout


def test_a_minimisation_claims_no_measured_error(tuned):
    assert tuned[1].count("the error is measured only in dynamics") == 1


def test_nothing_switches_outside_dynamics(tmp_path):
    commands = """
        displace_atoms all random 0.05 0.05 0.05 1
        min_style fire
        minimize 0 0 300 300
        run 0
    """
    assert "switched" not in lmp(tmp_path, script(BUDGET, commands)).stdout
    assert dumped_errors(tmp_path).max() < 1e-9


def test_a_budget_that_float32_cannot_meet_runs_the_original(tmp_path):
    output = lmp(tmp_path, script("1e-7 save whole.dps", "run 800")).stdout
    assert "stays on the original" in output and "switched" not in output
    assert dumped_errors(tmp_path).max() < 1e-9
    assert not DeepPot(tmp_path / "whole.dps").has_guard()


def test_a_committees_deviations_come_from_the_originals(tuned, tmp_path):
    saved = tuned[0] / "tuned.dps"
    lmp(tmp_path, script(f"{BUDGET} out_freq 50", "run 100", f"{saved} {COPPER} {saved}"))
    assert dumped_errors(tmp_path)[-1] > 2e-5
    assert 0 < np.loadtxt(tmp_path / "model_devi.out")[:, 4].max() < 2e-5


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ("0", "needs a number above 0"),
        ("1", "1 meV/Å is 0.001"),
        ("nan", "needs a number"),
        ("0.001 save missing/a.dps", "missing/a.dps"),
        ("0.001 save a.pb", "a.pb"),
        ("1e-8 precision float32", "float32 can meet no less than"),
        ("0.001 engine reference", "only with the cpu engine"),
    ],
)
def test_lammps_refuses_bad_keywords_before_the_run(tmp_path, keywords, cause):
    done = lmp(tmp_path, script(keywords, "run 0"), ranks=2, check=False)
    assert done.returncode != 0 and cause in done.stdout


def moving_copper(calculator):
    atoms = bulk("Cu", a=3.6, cubic=True).repeat(4)
    atoms.set_velocities(np.random.default_rng(1).normal(0, 0.028, (len(atoms), 3)))
    atoms.calc = calculator
    return atoms


def test_ase_tunes_in_dynamics_and_in_nothing_else(tmp_path, capfd):
    atoms = moving_copper(DP(COPPER, max_force_error=BUDGET, save=tmp_path / "a.dps", threads=1))
    atoms.rattle(0.05, seed=1)
    BFGS(atoms, logfile=None).run(fmax=1e-3, steps=10)
    for step in range(300):
        atoms.positions[step % len(atoms), 0] += 0.01
        atoms.get_forces()
    assert "switched" not in capfd.readouterr().err

    VelocityVerlet(atoms, 2 * units.fs).run(2500)
    assert re.search(REDUCED, capfd.readouterr().err)
    assert 1e-5 < error_of(atoms, atoms.get_forces()) < BUDGET
    assert 0 < atoms.calc.results["force_error"] < BUDGET
    atoms.calc.dp.close()
    assert "times as fast as the original" in capfd.readouterr().err
    assert DeepPot(tmp_path / "a.dps").has_guard()

    # A copy starts on the original again.
    atoms.calc = pickle.loads(pickle.dumps(atoms.calc))
    atoms.calc.reset()
    assert error_of(atoms, atoms.get_forces()) < 1e-9
    close(atoms.calc.results["share_on_original"], 1)


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf"), "0.001", True])
def test_ase_refuses_a_budget_that_is_no_positive_number(budget):
    with pytest.raises(dpsinter.Error, match="max_force_error is"):
        DP(PLAIN, max_force_error=budget)


def test_ipi_checks_a_saved_model_once_it_sees_dynamics(tuned, tmp_path):
    atoms = bulk("Cu", a=3.6, cubic=True).repeat(2)
    atoms.rattle(0.07, seed=1)
    frame = Frame(atoms.cell.array, atoms.positions, np.zeros(len(atoms), int))
    settings = {"graph_file": str(tuned[0] / "tuned.dps"), "atom_type": None, "report": "a.html"}
    config = write_files(tmp_path, frame, max_force_error=BUDGET, **settings)
    with serving(tmp_path, config, steps=150) as server:
        output = client(tmp_path).stdout
        server.wait(60)
    error, checks = re.search(r"force error (\S+) .* from (\d+) check", output).groups()
    assert 1e-5 < float(error) < BUDGET and int(checks) > 0
    assert "RMS force error" in (tmp_path / "a.html").read_text()
