"""Fixes that insert and delete atoms. In a thin gas the model acts as `pair_style zero` does, but
for a constant energy of each particle. With that allowed for, the same seed gives the same run."""

import numpy as np
import pytest
from lmp import PAIR, lmp
from support import PLAIN, Frame, close

BOLTZMANN = 8.617343e-5  # LAMMPS's, in eV/K.
ZERO = "pair_style zero 4.6\npair_coeff * *"
BOND = 2.4
DIMER = f"""A dimer

2 atoms
1 bonds

Coords

1 0 0 0
2 {BOND} 0 0

Types

1 1
2 2

Bonds

1 1 1 2
"""


def energy_of(*types):
    """Of one atom, or of the dimer."""
    positions = np.array([[0, 0, 0], [BOND, 0, 0]])[: len(types)]
    return Frame(None, positions, np.array(types)).predict().energy


def gas(pair, commands, atom_style="atomic", extra=""):
    return f"""
        units metal
        atom_style {atom_style}
        atom_modify map hash sort 0 0
        region box block 0 4000 0 4000 0 4000
        create_box 2 box {extra}
        mass * 60
        {pair}
        neighbor 0 nsq
        compute_modify thermo_temp dynamic/dof yes
        {commands}
    """


def atom_counts(folder, script, ranks=1):
    """After each step."""
    record = 'fix count all print 1 "$(atoms)" file count.txt screen no\nrun 40'
    lmp(folder, f"{script}\n{record}", ranks=ranks)
    return np.loadtxt(folder / "count.txt").tolist()


@pytest.fixture
def zero_counts(tmp_path):
    def counts(script, ranks=1):
        found = atom_counts(tmp_path, script, ranks)
        changes = np.diff(found)
        assert changes.min() < 0 < changes.max() and 4 < np.mean(found[20:]) < 100
        return found

    return counts


@pytest.mark.parametrize(("ranks", "hybrid"), [(1, False), (1, True), (2, False)])
def test_gcmc_of_atoms(tmp_path, zero_counts, ranks, hybrid):
    pair = f"pair_style hybrid/scaled 1 deepmd {PLAIN}\npair_coeff * * deepmd" if hybrid else PAIR
    fix = "fix 1 all gcmc 1 10 0 1 7 3000 {} 0.1 full_energy"
    expected = zero_counts(gas(ZERO, fix.format(-8.2)), ranks)
    assert abs(energy_of(0)) > BOLTZMANN * 3000
    assert atom_counts(tmp_path, gas(pair, fix.format(-8.2 + energy_of(0))), ranks) == expected


def molecules(folder, pair, energy, special="special_bonds lj/coul 1 1 1"):
    (folder / "dimer.txt").write_text(DIMER)
    commands = f"""
        {special}
        bond_style zero
        bond_coeff *
        molecule dimer dimer.txt
        fix 1 all gcmc 1 10 0 0 7 3000 -8.5 0.1 mol dimer full_energy intra_energy {energy}
    """
    return gas(
        pair, commands, "full", "bond/types 1 extra/bond/per/atom 1 extra/special/per/atom 1"
    )


def test_gcmc_of_molecules(tmp_path, zero_counts):
    expected = zero_counts(molecules(tmp_path, ZERO, 0))
    assert atom_counts(tmp_path, molecules(tmp_path, PAIR, energy_of(0, 1))) == expected


def test_bonds_that_hide_neighbours_only_once_a_molecule_is_inserted(tmp_path):
    script = molecules(tmp_path, PAIR, energy_of(0, 1), special="")
    done = lmp(tmp_path, script + "run 5", check=False)
    assert done.returncode != 0 and "special_bonds hides atoms 1 and 2" in done.stdout


def test_charge_regulation(tmp_path, zero_counts):
    """Ions come and go in pairs, so one activity can make up for the energy of both."""
    fix = """
        create_atoms 1 single 1 1 1
        fix 1 all charge/regulation 1 2 onlysalt yes 1 -1 pIp {} pIm 6.7 &
          lunit_nm 0.1 nevery 1 nmc 10 seed 7 temp 10000 tag yes
    """
    shift = (energy_of(0) + energy_of(1)) / (BOLTZMANN * 10000 * np.log(10))
    assert abs(shift) > 0.3
    expected = zero_counts(gas(ZERO, fix.format(6.7), "charge"))
    assert atom_counts(tmp_path, gas(PAIR, fix.format(6.7 - shift), "charge")) == expected


def test_widom_finds_the_energy_of_a_lone_atom(tmp_path):
    commands = """
        create_atoms 2 random 5 1 NULL
        fix 1 all widom 1 10 1 7 3000
        run 2
        print "$(f_1[1]:%.17g)" file potential.txt
    """
    lmp(tmp_path, gas(PAIR, commands))
    close(np.loadtxt(tmp_path / "potential.txt"), energy_of(0))
