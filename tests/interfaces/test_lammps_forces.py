"""What the pair style computes, in each of the settings that LAMMPS offers."""

from dataclasses import replace

import numpy as np
import pytest
from lmp import (
    ENVIRONMENT,
    PAIR,
    RECORD,
    REPORT,
    UNITS,
    compute,
    last_atoms,
    lmp,
    screen,
    setup,
    values,
)
from support import (
    BIN,
    COPPER,
    MODELS,
    PLAIN,
    SHARED,
    Frame,
    alloy,
    close,
    labelled,
    needed_sel,
    needs_corpus,
    run,
    small_sel_model,
)

from dpsinter import DeepPot

both_ranks = pytest.mark.parametrize("ranks", [1, 2])
OTHER = MODELS / "gelu/model.pb"


@both_ranks
@pytest.mark.parametrize("case", ["small-cell", "cluster"])
def test_deepmd_kits_values(tmp_path, case, ranks):
    frame, expected = labelled(PLAIN.parent / "reference" / case, upright=case != "cluster")
    compute(tmp_path, frame, ranks=ranks).check(expected)


def atomic_parameters(frame):
    """The commands and the keyword that give each atom its own aparam."""
    rows = frame.parameters["aparam"].reshape(len(frame.types), -1)
    names = [f"d_p{column}" for column in range(rows.shape[1])]
    commands = [f"fix held all property/atom {' '.join(names)}"]
    for atom, row in enumerate(rows):
        commands += [f"set atom {atom + 1} {n} {v}" for n, v in zip(names, row, strict=True)]
    commands.append(f"compute given all property/atom {' '.join(names)}\n")
    return "\n".join(commands), " aparam_from_compute given"


CORPUS = sorted((SHARED / "corpus").glob("*/*/reference"))


@needs_corpus
@pytest.mark.parametrize("reference", CORPUS, ids=lambda path: path.parent.name)
def test_every_model_of_the_corpus_on_two_ranks(tmp_path, reference):
    [model] = [*reference.parent.glob("model.pb*"), *reference.parent.glob("model.dp")]
    for case in sorted(reference.iterdir()):
        frame, expected = labelled(case, upright=not (case / "nopbc").exists())
        pair = f"pair_style dpsinter {model}"
        if "fparam" in frame.parameters:
            pair += f" fparam {' '.join(map(str, frame.parameters['fparam']))}"
        before = ""
        if "aparam" in frame.parameters:
            before, keyword = atomic_parameters(frame)
            pair += keyword
        types = DeepPot(model).get_ntypes()
        found = compute(tmp_path, frame, f"{before}{pair}\npair_coeff * *", ranks=2, types=types)
        tolerance = 5e-4 if "float32" in reference.parent.name else 1e-6
        tolerance *= max(1, np.sqrt(np.mean(expected.forces**2)))
        atoms = len(frame.types)
        close(found.energy / atoms, expected.energy / atoms, tolerance)
        close(found.virial / atoms, expected.virial / atoms, tolerance)
        replace(found, energy=None, virial=None).check(expected, tolerance)


@pytest.mark.filterwarnings("ignore:.*more neighbours")
@both_ranks
@pytest.mark.parametrize("skin", [0, 1, 2])
@pytest.mark.parametrize("squeeze", [1, 0.8])
def test_order_skin_and_ranks_do_not_matter(tmp_path, squeeze, skin, ranks):
    """Squeezed, every atom has more neighbours than `sel`, so that the nearest must be chosen."""
    frame = alloy()
    order = np.random.default_rng(skin).permutation(len(frame.types))
    frame = Frame(squeeze * frame.cell, squeeze * frame.positions[order], frame.types[order])
    moving = f"{PAIR}\nneighbor {skin} bin\nvelocity all create 2000 1\nfix 1 all nve"
    found = compute(tmp_path, frame, moving, steps=20, ranks=ranks)
    found.check(replace(frame, positions=last_atoms(tmp_path)[:, :3]).predict())
    assert screen(tmp_path).count("of 48 atoms have more neighbours") == (squeeze < 1)


@pytest.mark.parametrize("units", UNITS)
def test_unit_styles(tmp_path, units):
    frame = alloy()
    expected = frame.predict()
    compute(tmp_path, frame, units=units).check(expected, 1e-6 * max(abs(expected.energy), 10))


@pytest.mark.parametrize(
    ("keywords", "shown", "tolerance"),
    [
        ("", "cpu, float64, 1 thread", 1e-8),
        ("precision float32 threads 2", "cpu, float32, 2 threads", 1e-4),
        ("engine reference", "reference, float64, 1 thread", 1e-10),
    ],
)
def test_engine_keywords(tmp_path, keywords, shown, tolerance):
    frame = alloy()
    found = compute(tmp_path, frame, f"pair_style dpsinter {PLAIN} {keywords}\npair_coeff * *")
    found.check(frame.predict(), tolerance)
    assert f"runs {PLAIN}: cutoff 4.6 Angstrom, {shown}\n" in screen(tmp_path)


def test_threads_come_from_the_environment(tmp_path):
    script = setup(tmp_path, alloy()) + PAIR
    assert "2 threads" in lmp(tmp_path, script, env={"DP_INTRA_OP_PARALLELISM_THREADS": "2"}).stdout


@both_ranks
def test_element_names_and_null(tmp_path, ranks):
    frame = alloy()
    types = np.arange(len(frame.types)) % 4
    pair = f"pair_style deepmd {PLAIN}\npair_coeff * * Ag NULL Cu Ag"
    found = compute(tmp_path, frame.with_types(types), pair, types=4, ranks=ranks)
    found.check(frame.with_types(np.array([1, -1, 0, 1])[types]).predict())


def test_a_type_without_atoms_needs_no_element(tmp_path):
    compute(tmp_path, alloy(), types=3).check(alloy().predict())


def test_a_style_that_is_given_again_keeps_its_elements(tmp_path):
    frame = alloy()
    pair = f"pair_style deepmd {OTHER}\npair_coeff * * Ag Cu\npair_style deepmd {PLAIN}"
    compute(tmp_path, frame, pair).check(frame.with_types(1 - frame.types).predict())


def test_a_rank_with_no_atoms(tmp_path):
    frame = alloy((1, 1, 1))
    frame = replace(frame, cell=np.diag([60.0, 20, 20]), positions=frame.positions + 8)
    compute(tmp_path, frame, ranks=2, before="processors 2 1 1").check(frame.predict())
    assert "4 max           0 min" in screen(tmp_path)


def test_tiled_decomposition(tmp_path):
    pair = f"{PAIR}\ncomm_style tiled\nbalance 0.9 rcb"
    frame = replace(alloy(), cell=np.diag(np.diag(alloy().cell)) + 2 * np.eye(3))
    compute(tmp_path, frame, pair, ranks=2).check(frame.predict())


@both_ranks
def test_two_models_under_hybrid_scaled(tmp_path, ranks):
    frame = alloy()
    pair = f"""
        pair_style hybrid/scaled 0.25 deepmd {PLAIN} 0.75 deepmd {OTHER}
        pair_coeff * * deepmd 1
        pair_coeff * * deepmd 2 Cu Ag
    """
    expected = 0.25 * frame.predict() + 0.75 * frame.predict(OTHER)
    compute(tmp_path, frame, pair, ranks=ranks).check(expected)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("hybrid", ["hybrid", "hybrid/overlay"])
def test_null_atoms_belong_to_another_style(tmp_path, hybrid, order):
    frame = alloy()
    frame = frame.with_types(np.arange(len(frame.types)) % 3)
    style = f"pair_style {hybrid} deepmd {PLAIN} lj/cut 5\n"
    coefficients = ["pair_coeff * * deepmd Cu Ag NULL", "pair_coeff * 3 lj/cut 0.1 2.5"][::order]
    pair = style + "\n".join(coefficients)
    both = compute(tmp_path, frame, pair, types=3, ranks=2)
    alone = compute(tmp_path, frame, pair + "\npair_modify pair deepmd compute no", types=3)
    assert abs(alone.energy) > 1
    both.check(alone + frame.with_types(np.where(frame.types == 2, -1, frame.types)).predict())


def test_a_type_without_atoms_needs_no_element_in_a_hybrid(tmp_path):
    pair = f"pair_style hybrid deepmd {PLAIN} zero 5\npair_coeff * 3 zero\npair_coeff * * deepmd"
    compute(tmp_path, alloy(), pair, types=3).check(alloy().predict())


def test_excluded_pairs_are_left_out(tmp_path):
    frame = alloy()
    parts = [frame.with_types(np.where(frame.types == type, type, -1)) for type in (0, 1)]
    found = compute(tmp_path, frame, f"{PAIR}\nneigh_modify exclude type 1 2")
    found.check(parts[0].predict() + parts[1].predict())


BONDED = "bond_style zero\nbond_coeff *\n"
KSPACE = "kspace_style pppm 1e-3\nkspace_modify gewald 0.3 mesh 8 8 8\n"


@both_ranks
@pytest.mark.parametrize(
    "pair",
    [
        f"{PAIR}\n{KSPACE}",
        f"{PAIR}\nspecial_bonds lj/coul 1 1 1",
        f"{PAIR}\nspecial_bonds lj/coul 1e-50 1e-50 1e-50",
        f"pair_style hybrid/overlay deepmd {PLAIN} coul/long 6\n"
        f"pair_coeff * * deepmd\npair_coeff * * coul/long\n{KSPACE}",
    ],
    ids=["kspace", "special", "tiny", "coulomb"],
)
def test_bonded_atoms_are_neighbours(tmp_path, pair, ranks):
    """With k-space, LAMMPS marks them in the high bits of their index."""
    frame = alloy()
    found = compute(tmp_path, frame, BONDED + pair, bonds=[(1, 2), (2, 3)], ranks=ranks)
    found.check(frame.predict())


def test_bonds_that_hide_nothing_from_the_model(tmp_path):
    frame = alloy()
    frame.types[[1, 2]] = 2
    pair = f"{BONDED}{PAIR} Cu Ag NULL"
    found = compute(tmp_path, frame, pair, bonds=[(1, 2), (2, 3)], types=3, ranks=2)
    found.check(frame.with_types(np.where(frame.types == 2, -1, frame.types)).predict())


@both_ranks
@pytest.mark.parametrize("groups", ["gone all", "all gone"])
def test_an_atom_that_is_excluded_from_all_is_absent(tmp_path, groups, ranks):
    frame = alloy()
    pair = f"{PAIR}\ngroup gone id 1:48:5\nneigh_modify exclude group {groups}"
    found = compute(tmp_path, frame, pair, ranks=ranks)
    found.check(frame.with_types(np.where(np.arange(48) % 5 == 0, -1, frame.types)).predict())


@pytest.mark.parametrize("hybrid", [False, True])
def test_each_run_ends_with_its_total_overflow_over_all_ranks(tmp_path, hybrid):
    frame = alloy()
    # Each half of the box has one element, so neither rank alone knows the sel that would do.
    frame = frame.with_types(np.arange(48) // 24)
    pair = f"pair_style deepmd {small_sel_model(tmp_path / 'small.dps')}\npair_coeff * *"
    if hybrid:
        pair = pair.replace("deepmd", "hybrid/overlay deepmd", 1) + " deepmd"
    compute(tmp_path, frame, f"{pair}\nrun 4 post no", steps=1, ranks=2, before="processors 2 1 1")
    totals = [line for line in screen(tmp_path).splitlines() if "in all" in line]
    for total, frames in zip(totals, (5, 2), strict=True):
        assert f"small.dps: in all, {48 * frames} of {48 * frames} atoms, in {frames} fr" in total
        assert f"sel of [2, 2]; a model with sel {needed_sel([frame], [2, 2])} would" in total


def test_fix_adapt_scales_the_model(tmp_path):
    frame = alloy()
    pair = (
        f"{PAIR}\nvariable scale equal ramp(1,0.3)\nfix 1 all adapt 1 pair deepmd scale * * v_scale"
    )
    compute(tmp_path, frame, pair, steps=2).check(0.3 * frame.predict())


def test_a_restart_goes_on_as_the_run_would_have(tmp_path):
    moving = f"{PAIR}\nfix 1 all nve\n"
    start = f"{setup(tmp_path, alloy())}\nvelocity all create 1000 1\n{moving}"
    lmp(tmp_path, f"{start}\nrun 10\nwrite_restart middle\n{RECORD}\nrun 10\n{REPORT}")
    whole = values(tmp_path)
    lmp(tmp_path, f"read_restart middle\n{moving}\n{RECORD}\nrun 10\n{REPORT}", ranks=2)
    values(tmp_path).check(whole)


def test_minimising_with_the_cell_finds_copper(tmp_path):
    script = f"""
        units metal
        lattice fcc 3.5
        region box block 0 2 0 2 0 2
        create_box 1 box
        create_atoms 1 box
        mass 1 63.5
        displace_atoms all random 0.02 0.02 0.02 1
        pair_style deepmd {COPPER}
        pair_coeff * *
        fix 1 all box/relax iso 0
        minimize 0 1e-5 300 1000
        print "$(lx/2) $(press)" file lattice.txt
    """
    lmp(tmp_path, script, ranks=2)
    lattice, pressure = np.loadtxt(tmp_path / "lattice.txt")
    close(lattice, 3.59, 0.02)
    close(pressure, 0, 50)


def test_a_thousand_clear_cycles_hold_no_memory(tmp_path):
    model = MODELS / "version-2.0/model.pb"
    pair = f"pair_style deepmd {model} {model} atomic\npair_coeff * *"
    (tmp_path / "in.cycle").write_text(f"clear\n{setup(tmp_path, alloy((1, 1, 1)))}\n{pair}\nrun 0")
    program = """if True:
        import lammps
        instance = lammps.lammps(cmdargs=["-screen", "none", "-log", "none"])
        for cycle in range(1001):
            instance.file("in.cycle")
            if cycle in (100, 1000):
                print(open("/proc/self/statm").read().split()[1])
    """
    output = run(BIN / "python", "-c", program, cwd=tmp_path, env=ENVIRONMENT).stdout
    early, late = map(int, output.split()[-2:])
    assert late - early < 500, "pages"
