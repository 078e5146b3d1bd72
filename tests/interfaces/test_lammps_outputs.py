"""compute deeptensor/atom, and DPLR with LAMMPS's own PPPM."""

import numpy as np
import pytest
from lmp import lmp, setup
from outputs import DIPOLE, DPLR, HEADS, ternary
from support import PLAIN, close

from dpsinter.infer import DeepEval, DeepPot

CHARGES = [3, 1, 5, -4, -5]
FIX = f"fix centres all dplr model {DPLR} type_associate 1 4 3 5 bond_type 1"
KSPACE = "kspace_style pppm/dplr 1e-5\nkspace_modify gewald 0.4 diff ik mesh 24 24 24 order 7"
PAIR = f"pair_style deepmd {DPLR}\npair_coeff * *"


def dplr_script(folder, frame, commands, styles=f"{PAIR}\n{KSPACE}\n{FIX}", charges=CHARGES):
    """Each centre starts 1 Å from its atom, so that some are on another rank.

    The random model then puts them so far away that PPPM needs a wide skin.
    """
    owners = np.flatnonzero(frame.types != 1)
    types = np.append(frame.types, 3 + frame.types[owners] // 2)
    positions = np.vstack([frame.positions, frame.positions[owners] - [1, 0, 0]])
    cell, count = frame.cell, len(frame.types)
    lines = ["", f"{len(types)} atoms", "5 atom types", f"{len(owners)} bonds", "1 bond types"]
    lines += [f"0 {cell[k, k]} {x}lo {x}hi" for k, x in enumerate("xyz")]
    lines += [f"{cell[1, 0]} {cell[2, 0]} {cell[2, 1]} xy xz yz", "", "Atoms", ""]
    for index, (type, (x, y, z)) in enumerate(zip(types, positions, strict=True)):
        lines.append(f"{index + 1} 1 {type + 1} {charges[type]} {x} {y} {z}")
    lines += ["", "Bonds", ""]
    for n, owner in enumerate(owners):
        first, second = (owner + 1, count + n + 1)[:: 1 if n % 2 else -1]
        lines.append(f"{n + 1} 1 {first} {second}")
    (folder / "frame.lmp").write_text("\n".join(lines) + "\n")
    return f"""
        units metal
        atom_style full
        read_data frame.lmp
        mass * 60
        neighbor 6 bin
        group real type 1 2 3
        bond_style zero
        bond_coeff *
        special_bonds lj/coul 1 1 1
        {styles}
        compute pressure all pressure NULL virial
        compute kinetic real ke
        compute each all pe/atom
        compute sum all reduce sum c_each
        dump forces real custom 1000 forces.dump id x y z fx fy fz
        dump_modify forces sort id format float %.17g
        thermo_style custom step pe c_kinetic vol c_sum c_pressure[*]
        thermo_modify format float %.17g
        {commands}
    """


def run_dplr(folder, frame, commands="run 0", ranks=1, **options):
    """The rows of thermo, and the last positions and forces."""
    output = lmp(folder, dplr_script(folder, frame, commands, **options), ranks=ranks).stdout
    lines = output.split("c_pressure[6]")[-1].split("Loop time")[0].splitlines()
    rows = np.loadtxt([line for line in lines[1:] if "WARNING" not in line], ndmin=2)
    atoms = np.loadtxt(
        (folder / "forces.dump").read_text().split("ITEM: ATOMS")[-1].splitlines()[1:]
    )
    return rows, atoms[:, 1:4], atoms[:, 4:]


@pytest.mark.parametrize("ranks", [1, 2])
def test_dplr_gives_the_models_whole_energy_forces_and_pressure(tmp_path, ranks):
    frame = ternary((3, 2, 2))
    moving = "velocity real create 3000 1\nfix 1 real nve\ndump_modify forces every 40\nrun 40"
    rows, positions, forces = run_dplr(
        tmp_path, frame, f"neigh_modify every 3 check no\n{moving}", ranks
    )
    energy, expected, virial = DeepPot(DPLR).eval(positions, frame.cell, frame.types)
    close(rows[-1, 1], energy[0, 0], 1e-3)
    close(rows[:, 4], rows[:, 1])
    close(forces, expected[0], 1e-3)
    close(rows[-1, 5:] * rows[-1, 3] / 1.6021765e6, virial[0, [0, 4, 8, 3, 6, 7]], 1e-2)


def test_dplr_conserves_energy_in_a_field_and_minimises(tmp_path):
    frame = ternary((2, 2, 2))
    field = f"variable e equal 0.2\n{FIX} efield 0.1 0 v_e\nfix_modify centres energy yes"
    styles = f"{PAIR}\n{KSPACE}\n{field}"
    moving = "velocity real create 300 1\nfix 1 real nve\ntimestep 0.00025\nthermo 10\nrun 100"
    rows = run_dplr(tmp_path, frame, moving, styles=styles)[0]
    assert np.ptp(rows[:, 1] + rows[:, 2]) < 1e-3 * np.ptp(rows[:, 2])
    without = run_dplr(tmp_path, frame)[0]
    assert abs(rows[0, 1] - without[0, 1]) > 0.1
    relaxed = run_dplr(tmp_path, frame, "minimize 0 0 5 50")[0]
    assert relaxed[-1, 1] < relaxed[0, 1] - 0.1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"styles": PAIR}, "would lack their long-range part"),
        ({"styles": f"{PAIR}\n{KSPACE.replace('0.4', '0.3')}\n{FIX}"}, "kspace_modify gewald 0.4"),
        ({"styles": f"{PAIR}\n{KSPACE}\n{FIX.replace(' 3 5', '')}"}, "for atoms of type 3"),
        ({"styles": f"{PAIR}\n{KSPACE}\n{FIX.replace('4 3 5', '5 3 4')}"}, "does not join"),
        ({"styles": f"{PAIR}\n{KSPACE}\n{FIX.replace(str(DPLR), str(PLAIN))}"}, "gives an energy"),
        ({"styles": f"{PAIR}\n{KSPACE}\n{FIX.replace(str(DPLR), str(DIPOLE))}"}, "same DPLR model"),
        ({"styles": PAIR.replace("\n", " max_force_error 0.01\n")}, "long-range"),
        ({"styles": f"{PAIR}\n{KSPACE}\n{FIX}\nfix e all efield 0 0 1"}, "use its keyword efield"),
        ({"charges": [4, 1, 4, -4, -5]}, "but the model was trained with"),
    ],
)
def test_a_run_that_is_not_the_models_is_refused(tmp_path, options, cause):
    done = lmp(tmp_path, dplr_script(tmp_path, ternary(), "run 0", **options), check=False)
    assert done.returncode != 0 and cause in done.stdout


@pytest.mark.parametrize(("name", "ranks"), [("dipole", 1), ("polar", 2)])
def test_the_compute_takes_its_types_from_pair_coeff(tmp_path, name, ranks):
    frame, model = ternary((3, 2, 2)), HEADS / name / "model.pb"
    script = f"""
        {setup(tmp_path, frame, types=3)}
        pair_style deepmd {DPLR} short_range_only
        pair_coeff * * Au Cu Ag
        group most id 2:1000
        compute tensor most deeptensor/atom {model}
        dump values all custom 1 values.dump id c_tensor[*]
        dump_modify values sort id format float %.17g
        run 0
    """
    lmp(tmp_path, script, ranks=ranks)
    expected = DeepEval(model).eval(frame.positions, frame.cell, (frame.types + 2) % 3)[0]
    expected[0] = 0
    close(np.loadtxt(tmp_path / "values.dump", skiprows=9)[:, 1:], expected)
    short = script.replace(f"deepmd {DPLR} short_range_only", "zero 2").replace(" Au Cu Ag", "")
    assert "comm_modify mode single cutoff 6.6" in lmp(tmp_path, short, check=False).stdout
    named = short.replace(str(model), f"{model} Au Cu Ag\ncomm_modify cutoff 6.6")
    lmp(tmp_path, named)
    close(np.loadtxt(tmp_path / "values.dump", skiprows=9)[:, 1:], expected)
