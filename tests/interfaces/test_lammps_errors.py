"""Bad input stops every rank with one message."""

from dataclasses import replace

import numpy as np
import pytest
from lmp import PAIR, lmp, setup
from support import COPPER, PARAMS, PLAIN, alloy, edited_model, renamed_model

RUN = "\nrun 2\nprint SURVIVED"


def error_of(folder, script):
    done = lmp(folder, script + RUN, ranks=2, check=False, timeout=60)
    errors = [line for line in done.stdout.splitlines() if "ERROR" in line]
    assert done.returncode == 1 and len(errors) == 1, done.stdout
    assert "SURVIVED" not in done.stdout and "MPI_Abort" not in done.stdout
    return errors[0]


def style(keywords, model=PLAIN):
    return f"pair_style deepmd {model} {keywords}\npair_coeff * *\n"


CASES = [
    (style("", model=""), "needs a model file"),
    (style("", model="absent.pb"), "absent.pb: "),
    (style("", model="frame.lmp"), "frame.lmp: this is not a model file"),
    (style("out_frq 10"), "Nor is it a keyword (known: out_freq "),
    (style("atomic relativ 1"), '"relativ" is not a keyword'),
    (style("out_freq"), "out_freq needs a number"),
    (style("out_freq -1"), "out_freq needs a whole number of 0 or more, not -1"),
    (style("relative much"), 'relative needs a number, not "much"'),
    (style("precision half"), 'the precision is "half", expected float32 or float64'),
    (style("engine tpu"), 'the engine is "tpu"'),
    (style("threads 5000"), "the thread count is 5000"),
    (style("fparam 1"), "the model takes 0 fparam, but fparam gives 1"),
    (style("aparam 1", PARAMS), "the model needs 2 fparam"),
    (style("fparam 1 2 fparam_from_fix f", PARAMS), "only one of fparam and fparam_from_fix"),
    (style("fparam 1 2 aparam 1 ttm e", PARAMS), "only one of aparam and ttm"),
    (style("fparam_from_compute c aparam 1", PARAMS), 'there is no compute "c"'),
    (style("fparam_from_compute thermo_pe aparam 1", PARAMS), "no global vector of 2 values"),
    (style("fparam 1 2 aparam_from_compute thermo_pe", PARAMS), "has no per-atom vector"),
    (style("fparam 1 2 ttm 1", PARAMS) + "fix 1 all nve", "has the style nve, expected ttm"),
    (style(PARAMS), "takes 2 fparam and 1 aparam, but"),
    (style(f"{PLAIN} out_file absent/out"), "absent/out: cannot write: No such file"),
    (style(f"{PLAIN} out_file /dev/full"), "/dev/full: cannot write: No space"),
    (f"{PAIR} Cu Au", 'element "Au" is not in the model\'s type map (Cu Ag)'),
    (f"{PAIR} Cu", "atoms of type 2, which has no element"),
    (
        f"pair_style hybrid/scaled 1 deepmd {PLAIN}\npair_coeff * * deepmd Cu",
        "or NULL to leave a type out",
    ),
    (
        f"pair_style hybrid/overlay deepmd {COPPER} zero 5\n"
        "pair_coeff * * deepmd\npair_coeff * * zero",
        "model.pb: there are atoms of type 2",
    ),
    (
        f"pair_style hybrid/overlay deepmd {PLAIN} {PLAIN} "
        f"deepmd {PLAIN} {PLAIN} out_file ./model_devi.out",
        "another committee is writing to this file; give each its own out_file",
    ),
    (
        style("fparam_from_fix f aparam 0", PARAMS) + "fix f all ave/time 1 1 1 c_thermo_pe",
        'fix f gives 0 at step 0, as it does until its first average; add "fparam_start',
    ),
    (style("fparam 1 2 fparam_start 1 2", PARAMS), "goes only with fparam_from_fix"),
    (style("fparam_from_fix f fparam_start 1 aparam 0", PARAMS), "but fparam_start gives 1"),
    (
        style("fparam_from_compute thermo_press aparam 1", PARAMS),
        "thermo_press depends on the forces",
    ),
    (
        style("fparam 1 2 aparam_from_compute e", PARAMS) + "compute e all pe/atom",
        "compute e depends on the forces",
    ),
    (style("", COPPER), "atoms of type 2, which has no element"),
    (f"pair_style deepmd {PLAIN}\npair_coeff 1 2", "must cover every type"),
    (f"{PAIR}\nwrite_restart r\nclear\nread_restart r\npair_coeff * *", "give pair_style again"),
    (
        f"{PAIR}\ncompute s all stress/atom NULL\ndump 1 all custom 1 d c_s[1]",
        "use compute centroid/stress/atom",
    ),
    (
        f"{PAIR}\nvariable s equal 0.5\nfix 1 all adapt 1 pair deepmd scale 2 2 v_s",
        "scale differs between pairs of types",
    ),
    (f"clear\n{PAIR}", "units lj have no eV"),
]


@pytest.mark.parametrize(("commands", "message"), CASES, ids=[case[1][:30] for case in CASES])
def test_bad_input(tmp_path, commands, message):
    assert message in error_of(tmp_path, setup(tmp_path, alloy()) + commands)


def test_newton_off(tmp_path):
    assert '"newton on"' in error_of(tmp_path, setup(tmp_path, alloy(), before="newton off") + PAIR)


def test_names_for_a_model_that_has_none(tmp_path):
    script = f"pair_style deepmd {renamed_model(tmp_path / 'bare.dps', [])}\npair_coeff * * Cu Ag"
    assert "the model names no elements" in error_of(tmp_path, setup(tmp_path, alloy()) + script)


@pytest.mark.parametrize("name", ["model.dps", "frame.lmp", "in.test", "box.raw", "lcurve.out"])
@pytest.mark.parametrize(
    "restart", ["", "write_restart r\nclear\nread_restart r\n"], ids=["", "restart"]
)
def test_the_deviation_file_changes_no_other_kind_of_file(tmp_path, name, restart):
    renamed_model(tmp_path / "model.dps", ["Cu", "Ag"])
    (tmp_path / "box.raw").write_text("10 0 0 0 10 0 0 0 10\n")
    (tmp_path / "lcurve.out").write_text("# step rmse_val rmse_trn\n0" + " 1.0e-01" * 7 + "\n")
    script = setup(tmp_path, alloy()) + restart + style(f"model.dps out_file ./{name}")
    saved = script.encode() if name == "in.test" else (tmp_path / name).read_bytes()
    assert "a file that is no table of deviations" in error_of(tmp_path, script)
    assert (tmp_path / name).read_bytes().removesuffix(RUN.encode()) == saved


def test_partitions_with_one_deviation_file(tmp_path):
    """Both wait in `temper`, so neither can be done with the file before the other opens it."""
    script = setup(tmp_path, alloy()) + style(PLAIN)
    script += "fix 1 all nvt temp 300 300 1\ntemper 2 1 300 1 0 1"
    done = lmp(tmp_path, script, "-partition", "2x1", ranks=2, check=False, timeout=60)
    logs = "".join(path.read_text() for path in tmp_path.glob("screen.*"))
    assert done.returncode != 0 and "another committee is writing to this file" in logs


@pytest.mark.parametrize(
    ("weights", "atoms"), [("0 1 1", "1 and 2"), ("1 0 1", "1 and 3"), ("1 1 0", "1 and 4")]
)
def test_special_bonds_that_hide_neighbours(tmp_path, weights, atoms):
    script = setup(tmp_path, alloy(), bonds=[(1, 2), (2, 3), (3, 4)])
    script += f"bond_style zero\nbond_coeff *\nspecial_bonds lj/coul {weights}\n{PAIR}"
    error = error_of(tmp_path, script)
    assert f"special_bonds hides atoms {atoms}" in error and "lj/coul 1 1 1" in error


@pytest.mark.parametrize("excluded", ["group slab slab", "molecule/intra slab", "type 1 1"])
def test_an_exclusion_within_a_body(tmp_path, excluded):
    script = setup(tmp_path, alloy(), bonds=[(1, 2)])
    script += "bond_style zero\nbond_coeff *\nspecial_bonds lj/coul 1 1 1\ngroup slab id 1:24\n"
    script += f"neigh_modify exclude {excluded}\n"
    assert "add allow_exclusions" in error_of(tmp_path, script + PAIR)
    lmp(tmp_path, script + PAIR.replace("\n", " allow_exclusions\n", 1) + "\nrun 0")


def on_second_rank(folder, positions, types):
    """The first rank has only a harmless pair of atoms."""
    positions = np.array([[5, 5, 5], [7.5, 5, 5], *positions], float)
    frame = replace(
        alloy(), cell=np.diag([60.0, 10, 10]), positions=positions, types=[0, 0, *types]
    )
    return setup(folder, frame, before="processors 2 1 1")


def test_atoms_at_one_point_on_one_rank(tmp_path):
    script = on_second_rank(tmp_path, [[45, 5, 5], [45, 5, 5]], [0, 1]) + PAIR
    assert f"{PLAIN}, step 0: atoms 3 and 4 are at the same point" in error_of(tmp_path, script)


def test_a_result_that_is_not_finite_on_one_rank(tmp_path):
    def overflow(_, tensors):
        tensors["fitting.1.layer.3.weight"] = tensors["fitting.1.layer.3.weight"] * 1e300
        tensors["energy.out_scale"] = np.array([1, 1e300])

    model = edited_model(PLAIN, tmp_path / "huge.dps", overflow)
    script = on_second_rank(tmp_path, [[45, 5, 5], [47.5, 5, 5]], [0, 1]) + style("", model)
    assert "atom 4 gets an energy from the model that is not finite" in error_of(tmp_path, script)
