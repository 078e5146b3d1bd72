"""A guarded model in Python, ASE, LAMMPS and i-PI, and the evidence that goes with it."""

import hashlib
import json
import pickle
import re

import ase.io
import numpy as np
import pytest
from ase import units
from ase.build import bulk
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from ase.vibrations import Vibrations
from lmp import compute, lmp, screen, setup
from server import client, first_values, serving, write_files
from support import BIN, COPPER, PLAIN, ROOT, Frame, close, run

import dpsinter
from dpsinter import DeepPot
from dpsinter.calculator import DP

GUARDED = ROOT / "tests/fixtures/dps/version-2/guarded/model.dps"
PAIR = f"pair_style deepmd {GUARDED} precision float64\npair_coeff * *"


@pytest.fixture
def atoms():
    """Copper that grows more disordered along z, with one atom of silver."""
    return ase.io.read(GUARDED.with_name("reference.xyz"))


@pytest.fixture
def frame(atoms):
    return Frame(atoms.cell.array, atoms.positions, (atoms.symbols == "Ag").astype(int))


@pytest.fixture
def weights(frame):
    reference = DeepPot(GUARDED, engine="reference")
    found = reference.eval_guard_weights(frame.positions, frame.cell, frame.types)[0]
    assert (found == 0).any() and (found == 1).any() and ((found > 0) & (found < 1)).any()
    return found


def test_python_and_ase_give_the_weights_and_the_share(atoms, weights, capfd):
    atoms.calc = DP(GUARDED, precision="float64")
    atoms.get_forces()
    close(atoms.calc.results["guard_weights"], weights, 1e-9)
    assert atoms.calc.results["share_on_original"] == np.mean(weights > 0)
    assert pickle.loads(pickle.dumps(atoms.calc.dp)).has_guard()
    capfd.readouterr()
    atoms.calc.dp.close()
    assert f"needed the original ({np.sum(weights > 0)} of 108)" in capfd.readouterr().err

    atoms.calc = DP(PLAIN)
    atoms.get_forces()
    assert "guard_weights" not in atoms.calc.results
    assert atoms.calc.dp.get_share_on_original() == 0


@pytest.mark.parametrize("ranks", [1, 2])
def test_lammps_gives_the_forces_the_weights_and_the_share(tmp_path, frame, weights, ranks):
    compute(tmp_path, frame, PAIR, ranks=ranks).check(frame.predict(GUARDED), 1e-7)
    share = np.mean(weights > 0)
    assert f"{100 * share:.3g}% of the atom-steps in this run needed" in screen(tmp_path)

    script = f"""
        {setup(tmp_path, frame)}
        {PAIR}
        compute guard all pair deepmd
        thermo_style custom step c_guard[1] c_guard[2]
        fix weight all pair 1 deepmd guard_weight 0
        dump weights all custom 1 weights.dump id f_weight
        dump_modify weights sort id format float %.17g
        variable novel equal c_guard[1]
        fix stop all halt 2 v_novel > 0.1 error continue
        run 10
        print "ended at $(step) with $(c_guard[1]:%.17g) $(c_guard[2]:%.17g)"
    """
    output = lmp(tmp_path, script, ranks=ranks).stdout
    close(
        np.array(re.search(r"ended at (\d+) with (.*) (.*)", output).groups(), float),
        [2, share, share],
    )
    dumped = (tmp_path / "weights.dump").read_text().rsplit("ITEM: ATOMS", 1)[1]
    close(np.loadtxt(dumped.splitlines()[1:])[:, 1], weights, 1e-9)


def test_ipi_gives_the_forces_and_the_share(tmp_path, frame):
    with serving(tmp_path, write_files(tmp_path, frame, graph_file=str(GUARDED))) as server:
        output = client(tmp_path).stdout
        server.wait(60)
    first_values(tmp_path).check(frame.predict(GUARDED), 1e-3)
    assert "of the atom-steps needed the original" in output


def test_a_search_leaves_an_element_that_its_frames_lack_to_the_original(tmp_path, frame):
    copper = bulk("Cu", a=4.05, cubic=True).repeat(2)
    frames = [copper.copy() for _ in range(60)]
    for seed, one in enumerate(frames):
        one.rattle(0.06, seed=seed)
    ase.io.write(tmp_path / "copper.xyz", frames)
    output = tmp_path / "fast.dps"
    found = dpsinter.compress(
        PLAIN, output, data=tmp_path / "copper.xyz", max_force_error=1e-3, temperature=[100, 300]
    )
    assert found["unchecked_elements"] == ["Ag"]
    assert DeepPot(output).get_type_map() == ["Cu", "Ag"]
    assert DeepPot(output).has_guard() == ("unreduced_because" not in found)
    error = frame.predict(output).forces - frame.predict(PLAIN).forces
    assert np.sqrt(np.mean(error**2)) < 1.5e-3
    provenance = found["provenance"]
    assert "--max-force-error 0.001" in " ".join(provenance["command"])
    assert provenance["original_sha256"] == hashlib.sha256(PLAIN.read_bytes()).hexdigest()
    assert provenance["compressed_sha256"] == hashlib.sha256(output.read_bytes()).hexdigest()


def test_a_guard_by_recipe_takes_the_absent_element_and_gives_no_descriptor_for_it(
    tmp_path, atoms, frame
):
    atoms.symbols[:] = "Cu"
    ase.io.write(tmp_path / "copper.xyz", atoms)
    output = tmp_path / "fast.dps"
    recipe = [{"name": "radial_rank", "rank": 6}, "guard"]
    dpsinter.compress(PLAIN, output, data=tmp_path / "copper.xyz", recipe=recipe)
    model = DeepPot(output)
    weights = model.eval_guard_weights(frame.positions, frame.cell, frame.types)[0]
    assert weights[frame.types == 1] == 1 and weights.min() < 1
    with pytest.raises(Exception, match="the reduced part of the model lacks"):
        model.eval_descriptor(frame.positions, frame.cell, frame.types)


def test_the_crystals_properties_are_those_that_ase_finds(tmp_path):
    crystal = bulk("Cu", a=3.65, cubic=True)
    ase.io.write(tmp_path / "crystal.xyz", crystal)
    command = [BIN / "dpsinter", "verify", COPPER, COPPER, "--structure", "crystal.xyz"]
    flags = ["--properties", "--json", "--report", "report.html", "-v", "ERROR"]
    found = json.loads(run(*command, *flags, cwd=tmp_path).stdout)["properties"]["original"]
    assert "vacancy energy of Cu" in (tmp_path / "report.html").read_text()

    calculator = DP(COPPER, precision="float64")

    def relaxed(atoms, wrap=lambda atoms: atoms):
        atoms.calc = calculator
        BFGS(wrap(atoms), logfile=None).run(fmax=1e-4)
        return atoms

    relaxed(crystal, FrechetCellFilter)
    close(found["cell_lengths"], crystal.cell.lengths(), 1e-3)

    def stress(row, column, strain):
        strained, matrix = crystal.copy(), np.eye(3)
        matrix[row, column] += strain
        strained.set_cell(crystal.cell @ matrix, scale_atoms=True)
        return calculator.get_stress(strained) / units.GPa

    for index, place in {0: (0, 0), 3: (1, 2)}.items():
        slope = (stress(*place, 0.002) - stress(*place, -0.002)) / 0.004
        close(found["elastic_constants"][index], slope, 0.5)

    supercell = crystal.repeat(3)
    supercell.calc = calculator
    vacancy = relaxed(supercell[1:]).get_potential_energy()
    close(
        found["vacancy_energies"]["Cu"],
        vacancy - supercell.get_potential_energy() * 107 / 108,
        2e-3,
    )
    vibrations = Vibrations(supercell, name=tmp_path / "modes")
    vibrations.run()
    terahertz = np.sort(vibrations.get_frequencies().real)[3:] * units._c * 1e-10
    close(found["phonon_frequencies"], terahertz, 5e-3)
