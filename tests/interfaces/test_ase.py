import copy
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.calculator import PropertyNotImplementedError
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from ase.md.verlet import VelocityVerlet
from support import COPPER, PARAMS, PLAIN, Values, alloy, close, default_fparam_model, renamed_model

from dpsinter import Error
from dpsinter.calculator import DP


def atoms_of(frame, model=PLAIN, pbc=True, **options):
    numbers = np.array([29, 47])[frame.types]
    return Atoms(
        numbers, frame.positions, cell=frame.cell, pbc=pbc, calculator=DP(model, **options)
    )


def values(atoms):
    virial = atoms.calc.get_property("virial", atoms)
    return Values(
        atoms.get_potential_energy(), atoms.get_forces(), virial, atoms.get_potential_energies()
    )


def test_forces_and_stress_are_derivatives_as_ase_defines_them():
    atoms = atoms_of(alloy((1, 1, 2)))
    close(atoms.get_forces(), calculate_numerical_forces(atoms, 1e-5), 1e-7)
    close(atoms.get_stress(), calculate_numerical_stress(atoms, 1e-5), 1e-8)


@pytest.mark.parametrize("pbc", list(np.ndindex(2, 2, 2)))
def test_each_axis_is_periodic_or_not(pbc):
    frame = alloy((2, 1, 1))
    apart = replace(frame, cell=frame.cell * np.where(pbc, 1, 10)[:, None])
    values(atoms_of(frame, pbc=pbc)).check(apart.predict())
    flat = atoms_of(replace(frame, cell=frame.cell * np.array(pbc)[:, None]), pbc=pbc)
    values(flat).check(apart.predict())
    if not all(pbc):
        with pytest.raises(PropertyNotImplementedError):
            flat.get_stress()


def test_md_keeps_its_neighbour_list_and_its_energy():
    frame = alloy()
    atoms = atoms_of(frame)
    atoms.set_velocities(np.random.default_rng(1).normal(0, 0.04, (48, 3)))
    start, dynamics = atoms.get_total_energy(), VelocityVerlet(atoms, 2 * units.fs)
    for _ in range(10):
        dynamics.run(20)
        values(atoms).check(replace(frame, positions=atoms.positions).predict())
    assert 1 < atoms.calc.dp._native.searches < 20
    close(atoms.get_total_energy(), start, 1e-3)


def test_one_calculator_serves_other_atoms_in_turn():
    calculator = DP(PLAIN)
    first = alloy()
    for frame in (first, first.with_types(1 - first.types), alloy((1, 1, 1)), first):
        atoms = atoms_of(frame)
        atoms.calc = calculator
        values(atoms).check(frame.predict())


def test_a_change_of_parameters_is_noticed():
    frame = alloy()
    atoms = atoms_of(frame, PARAMS)
    atoms.info = {"fparam": np.array([0.1, 0.2]), "aparam": np.linspace(0, 1, 48)}
    for _ in range(2):
        values(atoms).check(frame.predict(PARAMS, **atoms.info))
        atoms.info["fparam"][0] += 1


def test_default_fparam_holds_only_while_none_is_given(tmp_path):
    frame, model = alloy(), default_fparam_model(tmp_path / "model.dps", [70.0])
    atoms = atoms_of(frame, model)
    for info, fparam in [({}, 70), ({"fparam": [20]}, 20), ({}, 70)]:
        atoms.info = info
        values(atoms).check(frame.predict(model, fparam=[fparam]))
        assert atoms.calc.check_state(atoms) == []


@pytest.mark.parametrize(
    ("keywords", "advice"),
    [
        ({"device": "cuda"}, 'give engine="cuda"'),
        ({"device": "cuda:1"}, 'give engine="cuda"'),
        ({"Engine": "cuda"}, "did you mean engine="),
        ({"type_map": ["Ag", "Cu"]}, "did you mean type_dict="),
        ({"fparam": [1]}, "put it in atoms.info"),
        ({"dispersion": True}, "remove it"),
    ],
)
def test_a_keyword_that_would_have_no_effect_is_refused(keywords, advice):
    with pytest.raises(Error, match=f"{min(keywords)}= would have no effect; .*{advice}"):
        DP(PLAIN, **keywords)
    with pytest.raises(Error, match=advice):
        DP(PLAIN).set(**keywords)


def test_keywords_that_are_honoured(tmp_path):
    atoms = atoms_of(alloy())
    calculator = DP(PLAIN, device="cpu", auto_batch_size=False, directory=tmp_path, atoms=atoms)
    assert atoms.calc is calculator and calculator.directory == str(tmp_path)
    values(atoms).check(alloy().predict())


def test_type_dict_may_add_to_the_models_names_but_not_contradict_them():
    with pytest.raises(Error, match="gives Cu the type 1, which the model calls Ag"):
        DP(PLAIN, type_dict={"Cu": 1, "Ag": 0})
    atoms = atoms_of(alloy(), type_dict={"Cu": 0, "Au": 1})
    atoms.numbers[atoms.numbers == 47] = 79
    values(atoms).check(alloy().predict())


def test_a_copied_calculator_keeps_its_model_when_the_file_changes(tmp_path):
    atoms = atoms_of(alloy(), shutil.copyfile(PLAIN, tmp_path / "graph.pb"))
    shutil.copyfile(COPPER, tmp_path / "graph.pb")
    for other in (copy.deepcopy(atoms), pickle.loads(pickle.dumps(atoms))):
        values(other).check(alloy().predict())


def test_type_dict_and_models_without_names(tmp_path):
    frame, bare = alloy(), renamed_model(tmp_path / "bare.dps", [])
    atoms = atoms_of(frame, bare, type_dict={"Cu": 1, "Ag": 0})
    values(atoms).check(frame.with_types(1 - frame.types).predict())
    with pytest.raises(Error, match="names no elements; give type_dict"):
        DP(bare)
    with pytest.raises(Error, match="model cannot be changed"):
        atoms.calc.set(model=PLAIN)


def test_an_element_that_the_model_lacks_leaves_no_stale_result():
    atoms = atoms_of(alloy())
    atoms.get_forces()
    atoms.symbols[3] = "Au"
    for _ in range(2):
        with pytest.raises(Error, match=r"no type for Au \(it has: Cu Ag\)"):
            atoms.get_forces()


def test_atoms_can_be_copied_with_their_calculator():
    atoms = atoms_of(alloy(), precision="float32", threads=1)
    close(copy.deepcopy(atoms).get_forces(), atoms.get_forces(), 0)
    assert 0 < np.abs(atoms.get_forces() - alloy().predict().forces).max() < 1e-4
