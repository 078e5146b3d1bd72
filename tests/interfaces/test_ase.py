import copy
from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.calculator import PropertyNotImplementedError
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from ase.md.verlet import VelocityVerlet
from support import PARAMS, PLAIN, Values, alloy, close, renamed_model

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
