"""The plugin in other builds of LAMMPS than the one that the package's is compiled against."""

import os
import re
from pathlib import Path

import pytest
from lmp import ENVIRONMENT, LAMMPS, PAIR, PLUGIN, compute, lmp, screen, setup
from support import BIN, ROOT, alloy, run

OTHERS = ROOT / "build/other-lammps"
OLDEST = OTHERS / "2023.8.2.3.1/lammps"  # It also has the old string ABI.


def test_the_update_that_deepmd_kit_pins(tmp_path):
    found = compute(tmp_path, alloy(), lammps=OTHERS / "2025.7.22.2.0/lammps", ranks=2)
    found.check(alloy().predict())


@pytest.mark.parametrize(
    ("release", "reason"),
    [("2025.7.22.0.2", "has other classes"), ("2023.8.2.3.1", "is that of 2023-08-02")],
)
def test_a_lammps_that_does_not_fit_is_told_so_and_can_run_without_it(tmp_path, release, reason):
    script = f"{setup(tmp_path, alloy())}\nprint STARTED\n{PAIR}"
    output = lmp(tmp_path, script, lammps=OTHERS / release / "lammps", ranks=2, check=False).stdout
    assert output.count(f"built for LAMMPS 22 Jul 2025, and this LAMMPS {reason}") == 1
    assert "STARTED" in output and "Unrecognized pair style 'deepmd'" in output


def build_plugin(folder, *flags, program=BIN / "dpsinter", compiler=None, **options):
    environment = ENVIRONMENT | ({"CXX": compiler} if compiler else {})
    return run(program, "build-plugin", *flags, cwd=folder, env=environment, timeout=600, **options)


def test_a_plugin_that_is_built_for_an_older_release(tmp_path):
    output = build_plugin(tmp_path, "--lmp", OLDEST / "lmp", "-o", "it's $mine").stdout
    job = re.search("^export .*", output, re.M)[0] + "; printenv LAMMPS_PLUGIN_PATH"
    first, earlier = run("sh", "-c", job, env={"LAMMPS_PLUGIN_PATH": "theirs"}).stdout.split(":")
    plugin = Path(first)
    assert earlier == "theirs\n"
    assert plugin == tmp_path / "it's $mine"
    assert sorted(os.listdir(plugin)) == ["dpsinter_pair_0.so", "dpsinterplugin.so"]

    # PyPI's command puts the package's plugin first, which must then keep quiet.
    both = f"{PLUGIN}:{plugin}"
    compute(tmp_path, alloy(), lammps=OLDEST, plugin=both, ranks=2).check(alloy().predict())
    assert "on 2 procs" in screen(tmp_path) and "WARNING: dpsinter's" not in screen(tmp_path)
    said = lmp(tmp_path, "print STARTED", plugin=plugin).stdout
    assert "built for LAMMPS 2 Aug 2023, and this LAMMPS is that of 2025-07-22" in said


@pytest.mark.parametrize(
    ("flags", "compiler", "cause"),
    [
        (["--lmp", "absent"], None, "cannot run absent: No such file"),
        (["--lmp", BIN / "dpsinter"], None, "it does not answer -h as LAMMPS does"),
        (["--headers", "."], None, "does not hold LAMMPS's pair.h"),
        (["--headers", "other"], None, "are not those of 22 Jul 2025"),
        ([], "c++ -fno-such-option", "the compiler c++ exited with status 1"),
    ],
)
def test_what_cannot_fit_is_refused_by_cause_and_leaves_nothing(tmp_path, flags, compiler, cause):
    (tmp_path / "other/src").mkdir(parents=True)
    for name in ("pair.h", "lmptype.h", "version.h"):
        (tmp_path / "other/src" / name).write_text('#define LAMMPS_VERSION "29 Aug 2024"\n')
    flags = flags if "--lmp" in flags else ["--lmp", LAMMPS / "lmp", *flags]
    done = build_plugin(tmp_path, *flags, "-o", "plugin", compiler=compiler, check=False)
    assert done.returncode == 1 and cause in done.stdout, done.stdout
    assert not (tmp_path / "plugin").exists()


def test_an_installation_without_python_gives_the_styles_to_compile_in(tmp_path, prefix):
    flags = ["--lmp", LAMMPS / "lmp", "-o", "styles", "--compile-in"]
    output = build_plugin(tmp_path, *flags, program=prefix / "bin/dpsinter").stdout
    assert str(prefix) in re.search("^cmake -D .*", output, re.M)[0]
    sources = tmp_path / "styles/src"
    for path in sources.glob("*_dpsinter.*"):
        for name in re.findall('#include "(dpsinter/.*)"', path.read_text()):
            assert (sources / name).exists()
    assert "dpsinter/pair_style.cpp" in (sources / "pair_dpsinter.cpp").read_text()
