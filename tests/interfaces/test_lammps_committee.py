"""The deviation file."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from lmp import UNITS, compute, last_atoms, lmp, screen, setup
from support import (
    COPPER,
    MODELS,
    PLAIN,
    SHARED,
    alloy,
    close,
    needs_corpus,
    renamed_model,
    small_sel_model,
)

from dpsinter import DeepPot, calc_model_devi

MEMBERS = [PLAIN, MODELS / "gelu/model.pb", MODELS / "silu/model.pb"]
STYLE = f"pair_style deepmd {' '.join(map(str, MEMBERS))}"
NAMES = ["step"] + [f"{kind}_devi_{of}" for of in "vf" for kind in ("max", "min", "avg")]


def table(folder, name="model_devi.out"):
    return np.loadtxt(folder / name, ndmin=2)


def expected_row(frame, members=MEMBERS, **options):
    models = [DeepPot(path) for path in members]
    row = calc_model_devi(frame.positions, frame.cell, frame.types, models, atomic=True, **options)
    return np.delete(row[0], 7)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_first_model_drives_and_the_others_are_compared(tmp_path, ranks):
    frame = alloy()
    pair = f"""
        {STYLE} out_file other.out atomic out_freq 4
        pair_coeff * *
        velocity all create 2000 1
        fix 1 all nve
    """
    found = compute(tmp_path, frame, pair, steps=8, ranks=ranks)
    last = replace(frame, positions=last_atoms(tmp_path)[:, :3])
    found.check(last.predict())
    rows = table(tmp_path, "other.out")
    assert rows[:, 0].tolist() == [0, 4, 8]
    np.testing.assert_allclose(rows[[0, 2], 1:], [expected_row(f)[1:] for f in (frame, last)], 1e-5)
    header = (tmp_path / "other.out").read_text().splitlines()[0]
    assert header.split() == ["#", *NAMES, "atm_devi_f(N)"]


@pytest.mark.parametrize("units", ["metal", "real", "si"])
def test_relative_deviations_in_each_unit_style(tmp_path, units):
    frame = alloy()
    length, energy, _ = UNITS[units]
    pair = f"{STYLE} relative {0.3 * energy / length} relative_v {0.2 * energy}\npair_coeff * *"
    compute(tmp_path, frame, pair, units=units, ranks=2)

    virials = np.array([frame.predict(path).virial.ravel() for path in MEMBERS]) / len(frame.types)
    virial = virials.std(axis=0) / (np.abs(virials.mean(axis=0)) + 0.2) * energy
    force = expected_row(frame, relative=0.3)[4:7] * energy / length
    expected = [0, virial.max(), virial.min(), np.sqrt(np.mean(virial**2)), *force]
    np.testing.assert_allclose(table(tmp_path)[0], expected, rtol=1e-5)


def test_members_may_differ_in_cutoff_and_in_the_order_of_elements(tmp_path):
    members = [PLAIN, renamed_model(tmp_path / "turned.dps", ["Ag", "Cu"]), COPPER]
    frame = alloy().with_types([0] * 48)
    pair = f"pair_style deepmd {' '.join(map(str, members))}\npair_coeff * *\nneighbor 0 bin"
    compute(tmp_path, frame, pair, types=1)
    forces = [frame.predict(), frame.with_types([1] * 48).predict(), frame.predict(COPPER)]
    spread = np.linalg.norm(np.std([one.forces for one in forces], axis=0), axis=1)
    np.testing.assert_allclose(
        table(tmp_path)[0, 4:], [spread.max(), spread.min(), spread.mean()], 1e-5
    )


def test_any_member_warns_of_too_many_neighbours(tmp_path):
    small = small_sel_model(tmp_path / "small.dps")
    compute(tmp_path, alloy(), f"pair_style deepmd {PLAIN} {small}\npair_coeff * *", ranks=2)
    assert screen(tmp_path).count("have more neighbours") == 1
    assert f"{small}, step 0: 48 of 48 atoms" in screen(tmp_path)
    assert f"{small}: in all, 48 of 48 atoms" in screen(tmp_path)


def test_the_default_frequency_and_none(tmp_path):
    start = setup(tmp_path, alloy((1, 1, 1)))
    lmp(tmp_path, f"{start}\n{STYLE} out_freq 0\npair_coeff * *\nrun 1")
    lmp(tmp_path, f"{start}\npair_style deepmd {PLAIN} out_freq 1\npair_coeff * *\nrun 1")
    assert not (tmp_path / "model_devi.out").exists()
    lmp(tmp_path, f"{start}\n{STYLE}\npair_coeff * *\nrun 250")
    assert table(tmp_path)[:, 0].tolist() == [0, 100, 200]


@pytest.mark.parametrize("hybrid", [False, True])
def test_a_restart_appends_and_a_fresh_start_does_not(tmp_path, hybrid):
    pair = f"{STYLE} out_freq 2\npair_coeff * *"
    if hybrid:
        pair = pair.replace("deepmd", "hybrid/overlay deepmd") + " deepmd"
    fresh = f"{setup(tmp_path, alloy((1, 1, 1)))}\n{pair}\nrun 3\nwrite_restart middle\n"
    lmp(tmp_path, fresh)
    lmp(tmp_path, f"read_restart middle\n{pair}\nrun 3", ranks=2)
    assert table(tmp_path)[:, 0].tolist() == [0, 2, 4, 6]
    assert (tmp_path / "model_devi.out").read_text().count("#") == 1
    lmp(tmp_path, f"read_restart middle\nclear\n{fresh}")
    assert table(tmp_path)[:, 0].tolist() == [0, 2]


def test_a_table_that_a_restart_began_can_be_continued_and_replaced(tmp_path):
    pair = f"{STYLE} out_freq 2\npair_coeff * *\nrun 2\n"
    start = setup(tmp_path, alloy((1, 1, 1)))
    lmp(tmp_path, f"{start}\nwrite_restart r\n" + f"clear\nread_restart r\n{pair}" * 2)
    assert table(tmp_path)[:, 0].tolist() == [0, 2, 0, 2]
    lmp(tmp_path, f"{start}\n{pair}{pair}")
    assert table(tmp_path)[:, 0].tolist() == [0, 2, 2, 4]


def test_a_hybrid_that_is_given_again_keeps_the_earlier_lines(tmp_path):
    pair = f"{STYLE.replace('deepmd', 'hybrid deepmd')} out_freq 2\npair_coeff * * deepmd\nrun 2\n"
    lmp(tmp_path, setup(tmp_path, alloy((1, 1, 1))) + pair + pair)
    assert table(tmp_path)[:, 0].tolist() == [0, 2, 2, 4]
    assert (tmp_path / "model_devi.out").read_text().count("#") == 1


def test_two_committees_with_a_file_each(tmp_path):
    frame, committees = alloy(), {"a.out": MEMBERS[:2], "b.out": MEMBERS[1:]}
    styles = [f"deepmd {one} {two} out_file {name}" for name, (one, two) in committees.items()]
    style = f"pair_style hybrid/overlay {' '.join(styles)}\n"
    compute(tmp_path, frame, f"{style}{style}pair_coeff * * deepmd 1\npair_coeff * * deepmd 2")
    for name, members in committees.items():
        np.testing.assert_allclose(table(tmp_path, name)[0], expected_row(frame, members)[:7], 1e-5)


@pytest.mark.parametrize(
    "fix",
    [
        "widom 1 3 1 7 300",
        "gcmc 1 0 3 1 7 3000 0 0.1",
        "atom/swap 1 3 7 1e-6 types 1 2",
        "numdiff/virial 1 0.01",
    ],
    ids=lambda fix: fix.split()[0],
)
def test_trial_configurations_get_no_line(tmp_path, fix):
    frame = alloy((2, 2, 1))
    pair = f"{STYLE} out_freq 1\npair_coeff * *\nfix 1 all {fix}"
    if fix.startswith("atom/swap"):
        pair += "\ndump types all custom 1 types.dump id type\ndump_modify types sort id"
    compute(tmp_path, frame, pair, steps=2)
    if fix.startswith("atom/swap"):
        lines = (tmp_path / "types.dump").read_text().splitlines()[-16:]
        frame = frame.with_types(np.loadtxt(lines, dtype=int)[:, 1] - 1)
    rows = table(tmp_path)
    assert rows[:, 0].tolist() == [0, 1, 2]
    last = replace(frame, positions=last_atoms(tmp_path)[:, :3])
    np.testing.assert_allclose(rows[-1, 1:], expected_row(last)[1:7], 1e-5)


def test_atoms_come_and_go_with_atomic(tmp_path):
    frame = replace(alloy((2, 1, 1)), cell=np.diag([8.4, 12, 12]))
    pair = f"""
        {STYLE} atomic out_freq 1
        pair_coeff * *
        group third id 3
        delete_atoms group third compress no
        region above block 0 8 5 9 5 9
        fix 1 all deposit 4 2 1 7 region above near 2
    """
    compute(tmp_path, frame, pair, steps=5, ranks=2)
    rows = [line.split() for line in (tmp_path / "model_devi.out").read_text().splitlines()[1:]]
    assert [len(row) - 7 for row in rows] == [7, 8, 9, 10, 11, 11]
    last = replace(frame, positions=last_atoms(tmp_path)[:, :3])
    last = last.with_types([*np.delete(frame.types, 2), 1, 1, 1, 1])
    np.testing.assert_allclose(np.array(rows[-1][1:], float), expected_row(last)[1:], rtol=1e-5)


@needs_corpus
def test_dp_gens_input_runs_unedited(tmp_path):
    source = SHARED / "corpus/published/na-committee"
    models = [source / name for name in ("model.pb", "model.1.pb", "model.2.pb", "model.3.pb")]
    for index, model in enumerate(models):
        (tmp_path / f"graph.{index:03}.pb").symlink_to(model)
    task = tmp_path / "task"
    (task / "traj").mkdir(parents=True)
    shutil.copyfile(source / "conf.lmp", task / "conf.lmp")
    lmp(task, (source / "in.lammps").read_text(), "-v", "restart", "0")
    rows = table(task)
    assert rows[:, 0].tolist() == list(range(0, 3001, 10))

    atoms = np.loadtxt(task / "traj/20.lammpstrj", skiprows=9)
    frame = replace(alloy(), cell=100 * np.eye(3), positions=atoms[:, 2:5], types=np.zeros(7, int))
    close(rows[2, 1:], expected_row(frame, models)[1:7], 1e-3)
