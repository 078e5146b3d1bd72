"""What `cmake --install` and the wheel put on a machine."""

import ast
import os
import re
import sys
from pathlib import Path

import pytest
from lmp import compute
from support import BIN, COPPER, PLAIN, ROOT, alloy, run

import dpsinter

FRAME = (ROOT / "examples/c/frame.txt").read_text()


def library_in(prefix):
    return next(prefix.glob("lib*/**/libdpsinter.so"))


def pkg_config(prefix):
    environment = os.environ | {"PKG_CONFIG_PATH": str(library_in(prefix).parent / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "dpsinter", env=environment).stdout.split()
    return [*flags, f"-Wl,-rpath,{library_in(prefix).parent}"]


def build_c(folder, prefix, *more):
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror"]
    source = ROOT / "examples/c/energy.c"
    run(
        os.environ.get("CC", "cc"),
        *strict,
        source,
        *more,
        *pkg_config(prefix),
        "-o",
        folder / "energy",
    )
    return folder / "energy"


def test_pkg_config_builds_what_find_package_does(tmp_path, prefix, c_example):
    ours, theirs = (
        run(p, COPPER, input=FRAME).stdout for p in (build_c(tmp_path, prefix), c_example)
    )
    assert "energy" in ours and ours == theirs


def test_the_library_exports_and_needs_only_its_own(prefix):
    names = run("nm", "-D", "--defined-only", "--format=just-symbols", library_in(prefix)).stdout
    assert len(names.split()) == 11 and all(name.startswith("dpsinter_") for name in names.split())
    assert "protobuf" not in run("ldd", library_in(prefix)).stdout


def test_a_hosts_symbols_of_the_same_name_are_not_used(tmp_path, prefix):
    """The host has two functions under the names of protobuf's and Highway's, which end it."""
    names = ["_ZN6google8protobuf23ShutdownProtobufLibraryEv", "_ZN3hwy16SupportedTargetsEv"]
    source = "#include <stdlib.h>\n" + "".join(f"void {x}(void) {{ abort(); }}\n" for x in names)
    (tmp_path / "host.c").write_text(source)
    program = build_c(tmp_path, prefix, tmp_path / "host.c", "-rdynamic")
    assert "energy" in run(program, COPPER, input=FRAME).stdout


def test_the_wheel_needs_nothing_but_a_plain_linux():
    site = Path(dpsinter.__file__).parents[1]
    assert site.is_relative_to(sys.prefix)
    plain = ("libc.", "libm.", "libstdc++.", "libgcc_s.", "libz.", "libresolv.", "libdl.")
    plain += ("libpthread.", "librt.")
    files = [*site.glob("dpsinter/**/*.so*"), site / "dpsinter.scripts/dpsinter"]
    assert len(files) >= 6
    for path in files:
        for line in run("ldd", path).stdout.splitlines():
            name, arrow, found = line.strip().partition(" => ")
            assert not arrow or name.startswith(plain) or found.startswith(str(site)), line


@pytest.mark.parametrize("order", [1, -1])
def test_one_process_holds_the_module_the_plugin_and_h5py(tmp_path, order):
    imports = ["import h5py", "import lammps; instance = lammps.lammps()", "import dpsinter"][
        ::order
    ]
    program = f"""if True:
        {"; ".join(imports)}
        instance.commands_list(["units metal", "pair_style deepmd {PLAIN}"])
        with h5py.File("frame.hdf5", "w") as file:
            file["type.raw"], file["nopbc"] = [0, 1], True
            file["set.000/coord.npy"] = [[0, 0, 0, 0, 1, 2.0]]
        print(dpsinter.compress("{PLAIN}", "out.dps", data="frame.hdf5")["atoms"], "atoms")
    """
    environment = os.environ | {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
    output = run(BIN / "python", "-c", program, cwd=tmp_path, env=environment).stdout
    assert f"runs {PLAIN}" in output and "2 atoms" in output


def test_the_stubs_describe_the_module_and_reach_users(tmp_path):
    (tmp_path / "user.py").write_text(
        "from dpsinter import DeepPot\ne, f = DeepPot('m').eval([], None, [], atomic=True)\n"
    )
    output = run(
        BIN / "mypy", "--follow-imports=silent", "user.py", cwd=tmp_path, check=False
    ).stdout
    assert "Too many values to unpack (2 expected, 5 provided)" in output
    stub = ast.parse(Path(dpsinter._native.__file__).with_name("_native.pyi").read_text())
    bodies = {dpsinter._native: stub.body}
    bodies |= {
        getattr(dpsinter._native, x.name): x.body for x in stub.body if type(x) is ast.ClassDef
    }
    for owner, body in bodies.items():
        functions = {x.name: x for x in body if type(x) is ast.FunctionDef}
        for name, member in vars(owner).items():
            if hasattr(member, "__nb_signature__"):
                arguments = re.findall(r"\(self|\barg\d*:", member.__nb_signature__[0][0])
                assert len(functions[name].args.posonlyargs) == len(arguments), name
            elif isinstance(member, property):
                assert name in functions


def test_the_wheel_in_a_clean_environment(tmp_path):
    check_install(tmp_path, next(ROOT.glob("dist/dpsinter-*.whl")))


@pytest.mark.from_source
@pytest.mark.parametrize("source", [ROOT, f"git+file://{ROOT}"], ids=["folder", "git"])
def test_pip_builds_it_from_source(tmp_path, source):
    check_install(tmp_path, source)


def check_install(folder, source):
    """The command, the module and the plugin, with nothing else but NumPy."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    python = folder / "env/bin/python"
    run(BIN / "pip", "--python", python, "install", "--no-compile", source, timeout=1800)
    run(folder / "env/bin/dpsinter", "compress", "-i", PLAIN, "-o", "small.dps", cwd=folder)
    program = """if True:
        import dpsinter, importlib.metadata as metadata
        assert dpsinter.DeepPot("small.dps").eval([0, 0, 0, 0, 0, 2], None, [0, 1])[1].any()
        print(metadata.entry_points(group="lammps.plugins")["dpsinter"].load()())
    """
    plugin = Path(run(python, "-c", program, cwd=folder).stdout.strip())
    assert plugin.is_relative_to(folder)
    compute(folder, alloy(), plugin=plugin).check(alloy().predict())
