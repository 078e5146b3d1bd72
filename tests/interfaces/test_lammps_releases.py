"""The plugin in other builds of LAMMPS than the one that it was compiled against."""

import pytest
from lmp import PAIR, compute, lmp, setup
from support import ROOT, alloy

OTHERS = ROOT / "build/other-lammps"


def test_the_update_that_deepmd_kit_pins(tmp_path):
    found = compute(tmp_path, alloy(), lammps=OTHERS / "2025.7.22.2.0/lammps", ranks=2)
    found.check(alloy().predict())


@pytest.mark.parametrize(
    ("release", "reason"),
    [("2025.7.22.0.2", "has other classes"), ("2024.8.29.3.0", "is 29 Aug 2024")],
)
def test_a_lammps_that_does_not_fit_is_told_so_and_can_run_without_it(tmp_path, release, reason):
    script = f"{setup(tmp_path, alloy())}\nprint STARTED\n{PAIR}"
    output = lmp(tmp_path, script, lammps=OTHERS / release / "lammps", ranks=2, check=False).stdout
    assert output.count(f"built for LAMMPS 22 Jul 2025, and this LAMMPS {reason}") == 1
    assert "STARTED" in output and "Unrecognized pair style 'deepmd'" in output
