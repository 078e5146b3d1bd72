"""fparam and aparam, from each source."""

from dataclasses import replace

import numpy as np
import pytest
from lmp import compute, last_atoms, lmp, screen, setup
from support import PARAMS, PLAIN, alloy, close, default_fparam_model, params_model

both_ranks = pytest.mark.parametrize("ranks", [1, 2])


def pair(model, keywords, more=""):
    return f"pair_style deepmd {model} {keywords}\npair_coeff * *\n{more}\n"


def test_values(tmp_path):
    frame = alloy()
    found = compute(tmp_path, frame, pair(PARAMS, "fparam 0.3 -0.2 aparam 0.7"), ranks=2)
    found.check(frame.predict(PARAMS, fparam=[0.3, -0.2], aparam=[0.7]))


@both_ranks
def test_vectors_from_computes_follow_the_run(tmp_path, ranks):
    """The values at the last step must be that step's, however rare the output."""
    frame = alloy()
    more = """
        compute x all property/atom x
        variable height atom z/10
        compute centre all reduce ave c_x v_height
        velocity all create 3000 1 mom no
        fix 1 all nve
    """
    style = pair(PARAMS, "fparam_from_compute centre aparam_from_compute x", more)
    found = compute(tmp_path, frame, style + "run 7", steps=3, ranks=ranks)
    x = last_atoms(tmp_path)[:, :3]
    fparam = [x[:, 0].mean(), x[:, 2].mean() / 10]
    found.check(replace(frame, positions=x).predict(PARAMS, fparam=fparam, aparam=x[:, :1]))


def test_the_output_frequency_does_not_change_the_run(tmp_path):
    model = params_model(tmp_path / "model.dps", 1, 0)
    more = "compute t all temp\nvelocity all create 300 1\nfix 1 all nve\nthermo {}\nrun 12"
    ends = [
        compute(tmp_path, alloy(), pair(model, "fparam_from_compute t", more.format(every))).forces
        for every in (1, 100)
    ]
    close(*ends, 1e-12)


def test_a_temperature_is_right_at_the_first_step(tmp_path):
    model, frame = params_model(tmp_path / "model.dps", 1, 0), alloy()
    style = pair(model, "fparam_from_compute t", "velocity all create 150 1\ncompute t all temp")
    compute(tmp_path, frame, style, ranks=2).check(frame.predict(model, fparam=[150]))


def test_an_array_from_a_compute(tmp_path):
    model, frame = params_model(tmp_path / "model.dps", 0, 2), alloy()
    style = pair(model, "aparam_from_compute a", "compute a all property/atom id type mass")
    aparam = np.column_stack([np.arange(48) + 1, frame.types + 1])
    compute(tmp_path, frame, style, ranks=2).check(frame.predict(model, aparam=aparam))


@pytest.mark.parametrize(("index", "fparam"), [("", [0.5, 0.5]), ("2", [0.2, 0.9])])
def test_from_a_fix(tmp_path, index, fparam):
    frame = alloy()
    more = "".join(f"variable {x} equal {v}\n" for x, v in zip("abc", (0.5, 0.2, 0.9), strict=True))
    more += "fix f all ave/time 1 1 1 v_a" + (" v_b v_c" if index else "")
    style = pair(PARAMS, f"fparam_from_fix f {index} fparam_start 3 4 aparam 0", more)
    compute(tmp_path, frame, style).check(frame.predict(PARAMS, fparam=[3, 4], aparam=[0]))
    compute(tmp_path, frame, style, steps=1).check(frame.predict(PARAMS, fparam=fparam, aparam=[0]))


def test_fparam_start_holds_until_each_fix_has_an_average(tmp_path):
    """The first fix's second average is a true zero."""
    model, frame = params_model(tmp_path / "model.dps", 1, 0), alloy((1, 1, 1))
    more = """
        variable x equal 50*(step<3)+20*(step>5)
        variable e equal pe
        fix f all ave/time 1 2 2 v_x
        fix energies all print 1 "$(pe:%.17g)" append energies.txt title "#"
        thermo 1
        run 5
        unfix f
        fix f all ave/time 1 2 2 v_x
        run 4
    """
    style = pair(model, "fparam_from_fix f fparam_start 90", more)
    lmp(tmp_path, setup(tmp_path, frame) + style)
    fparam = [90, 90, 90, 50, 50, 0, 90, 90, 10, 10, 20]
    expected = [frame.predict(model, fparam=[value]).energy for value in fparam]
    close(np.loadtxt(tmp_path / "energies.txt"), expected)


def test_default_fparam_is_used_unless_one_is_given(tmp_path):
    frame, model = alloy(), default_fparam_model(tmp_path / "model.dps", [70.0, -30.0])
    compute(tmp_path, frame, pair(model, "")).check(frame.predict(model, fparam=[70, -30]))
    compute(tmp_path, frame, pair(model, "fparam 1 2")).check(frame.predict(model, fparam=[1, 2]))
    without = params_model(tmp_path / "without.dps", 2, 0)
    done = lmp(tmp_path, setup(tmp_path, frame) + pair(model, without), check=False)
    assert "without.dps: the model needs 2 fparam" in done.stdout


@both_ranks
@pytest.mark.parametrize("per_atom", [False, True])
def test_electron_temperatures(tmp_path, per_atom, ranks):
    """The grid has another size along each axis, so that none can stand in for another."""
    model = params_model(tmp_path / "model.dps", 1 - per_atom, int(per_atom))
    frame = alloy()
    sides = np.diag(frame.cell) + 2
    frame = replace(frame, cell=np.diag(sides))
    grid = np.random.default_rng(1).uniform(10, 200, (4, 3, 2))
    grid[0, 0, 0] = 0
    lines = [f"{i + 1} {j + 1} {k + 1} {grid[i, j, k]}\n" for i, j, k in np.ndindex(grid.shape)]
    (tmp_path / "grid.txt").write_text("".join(lines))
    more = "group hot type 1\nfix e hot ttm 1 1 1 1 1e-300 0 1 4 3 2 infile grid.txt"
    found = compute(tmp_path, frame, pair(model, "ttm e", more), ranks=ranks)

    cells = (frame.positions / sides % 1 * grid.shape).astype(int)
    aparam = grid[tuple(cells.T)] * (frame.types == 0)
    parameters = {"aparam": aparam} if per_atom else {"fparam": [grid[grid > 0].mean()]}
    found.check(frame.predict(model, **parameters))


def test_a_source_that_the_model_does_not_need_is_warned_of(tmp_path):
    compute(tmp_path, alloy(), pair(PLAIN, "fparam_from_compute thermo_temp"))
    assert "takes no fparam, so fparam_from_compute has no effect" in screen(tmp_path)
