"""The module `deepmd` that `dpsinter link-dp` writes, used as DP-GEN's scripts use it."""

import os

from support import BIN, MODELS, PLAIN, run

SCRIPT = f"""
import numpy as np
from ase.build import bulk
from deepmd.calculator import DP
from deepmd.infer import DeepPot, calc_model_devi
from deepmd.infer.model_devi import calc_model_devi_e, calc_model_devi_f, calc_model_devi_v
import deepmd.infer.deep_pot, dpsinter

assert deepmd.infer.deep_pot.DeepPot is DeepPot is dpsinter.DeepPot
atoms = bulk("Cu", cubic=True)
atoms.rattle(0.1)
atoms.calc = DP(model="{PLAIN}")
models = [atoms.calc.dp, DeepPot("{MODELS}/atten/model.pb")]
frame = atoms.positions[None], atoms.cell[None], [0] * 4
table = calc_model_devi(*frame, models, relative=1, relative_v=2, atomic=True)
energies, forces, virials = map(np.array, zip(*(model.eval(*frame) for model in models)))
assert np.allclose(forces[0, 0], atoms.get_forces()) and table[0, 4] > 1e-3
columns = calc_model_devi_v(virials / 4, relative=2) + calc_model_devi_f(forces, None, 1, True)
found = np.hstack([*columns[:6], calc_model_devi_e(energies / 4), columns[6][0]])
assert np.allclose(found, table[0, 1:], rtol=1e-10, atol=0)

# DP-GEN's CALYPSO step needs seven columns, and DP-GEN2's needs eight.
assert calc_model_devi(*frame, models, nopbc=False).shape == (1, 7)
assert calc_model_devi(*frame, models).shape == (1, 8)
import deepmd.pt
"""


def test_the_imports_of_dp_gen(tmp_path):
    for _ in range(2):
        said = run(BIN / "dpsinter", "link-dp", tmp_path / "bin").stdout
    assert f"export PYTHONPATH='{tmp_path}/bin'" in said
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "bin")}
    said = run(BIN / "python", "-c", SCRIPT, env=environment, check=False).stdout
    assert "stand-in, which has no deepmd.pt" in said, said


def test_a_module_that_is_there_is_left_alone(tmp_path):
    (tmp_path / "deepmd.py").write_text("theirs")
    assert "left as it is" in run(BIN / "dpsinter", "link-dp", tmp_path, check=False).stdout
    assert os.listdir(tmp_path) == ["deepmd.py"]
