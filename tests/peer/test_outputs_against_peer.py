"""Other outputs and DPLR against real DeePMD-kit and its plugin."""

import os
import subprocess
import sys

import numpy as np
import pytest
from deepmd.infer import DeepEval
from test_interfaces_against_peer import BIN, PLUGIN, ROOT, SHARED, WHEEL, run

DPSINTER = ROOT / "build/bin/dpsinter"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    script = ROOT / "scripts/make_head_fixtures.py"
    names = ["dplr", "torch-dipole", "torch-polar", "torch-dos", "torch-property"]
    subprocess.run([sys.executable, script, "--whole", folder, *names], check=True)
    return folder


def atomic_values(model, inputs):
    found = DeepEval(str(model)).eval(*inputs, atomic=True)
    return found[1] if isinstance(found, tuple) else found


def our_values(folder, model, inputs):
    np.savez(folder / "in.npz", *inputs)
    program = f"""if True:
        import numpy, dpsinter.infer
        found = dpsinter.infer.DeepEval("{model}").eval(*numpy.load("in.npz").values(), atomic=True)
        numpy.save("out.npy", found[1] if isinstance(found, tuple) else found)
    """
    run(folder, sys.executable, "-c", program, PYTHONPATH=str(WHEEL))
    return np.load(folder / "out.npy")


def crystal(ntypes):
    random = np.random.default_rng(1)
    positions = 2.6 * np.array(list(np.ndindex(3, 3, 3))) + random.normal(0, 0.15, (27, 3))
    return positions.reshape(1, -1), 7.8 * np.eye(3).reshape(1, 9), random.integers(0, ntypes, 27)


@pytest.mark.parametrize("name", ["dipole", "polar", "dos", "property"])
def test_a_frozen_file_goes_there_and_back(tmp_path, whole, name):
    frozen, inputs = whole / f"torch-{name}/model.pth", crystal(3)
    expected = atomic_values(frozen, inputs)
    np.testing.assert_allclose(our_values(tmp_path, frozen, inputs), expected, atol=1e-8)
    run(tmp_path, DPSINTER, "convert-backend", frozen, "back.dp")
    np.testing.assert_allclose(atomic_values(tmp_path / "back.dp", inputs), expected, atol=1e-8)


@pytest.mark.skipif(not SHARED.exists(), reason="there are no published models")
@pytest.mark.parametrize(
    "name", ["pbtio3-dipole.pb", "lrdipole.pbtxt", "deeppolar_new.pbtxt", "deepdos.pbtxt"]
)
def test_published_graphs(tmp_path, name):
    from deepmd.tf.utils.convert import convert_pbtxt_to_pb

    model = theirs = SHARED / "models" / name
    if model.suffix == ".pbtxt":
        convert_pbtxt_to_pb(str(model), str(theirs := tmp_path / "model.pb"))
    else:
        run(
            tmp_path,
            BIN / "dp",
            "convert-from",
            "auto",
            "-i",
            model,
            "-o",
            theirs := tmp_path / "model.pb",
        )
    inputs = crystal(DeepEval(str(theirs)).get_ntypes())
    np.testing.assert_allclose(
        our_values(tmp_path, model, inputs), atomic_values(theirs, inputs), atol=1e-7
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_dplr_run_follows_that_of_its_plugin(tmp_path, whole, ranks):
    """The same trajectory and energies mean that both conserve energy equally well."""
    positions, _, types = crystal(3)
    positions, owners = positions.reshape(-1, 3) + 0.5, np.flatnonzero(types != 1)
    kinds = np.append(types, 3 + types[owners] // 2)
    lines = ["", f"{len(kinds)} atoms", "5 atom types", f"{len(owners)} bonds", "1 bond types"]
    lines += [f"0 7.8 {x}lo {x}hi" for x in "xyz"] + ["", "Atoms", ""]
    for n, (kind, (x, y, z)) in enumerate(
        zip(kinds, [*positions, *positions[owners]], strict=True)
    ):
        lines.append(f"{n + 1} 1 {kind + 1} {[3, 1, 5, -4, -5][kind]} {x} {y} {z}")
    lines += ["", "Bonds", ""] + [f"{n + 1} 1 {i + 1} {28 + n}" for n, i in enumerate(owners)]
    (tmp_path / "frame.lmp").write_text("\n".join(lines) + "\n")
    script = f"""
        units metal
        atom_style full
        read_data ../frame.lmp
        mass * 60
        neighbor 6 bin
        neigh_modify exclude type 1 4 exclude type 3 5
        group real type 1 2 3
        pair_style deepmd {whole}/dplr/model.pb
        pair_coeff * *
        bond_style zero
        bond_coeff *
        special_bonds lj/coul 1 1 1
        kspace_style pppm/dplr 1e-5
        kspace_modify gewald 0.4 diff ik mesh 16 16 16
        fix 0 all dplr model {whole}/dplr/model.pb type_associate 1 4 3 5 bond_type 1 &
          efield 0.1 0 0.2
        fix_modify 0 energy yes virial yes
        velocity real create 600 1 loop geom
        fix 1 real nve
        dump 1 all custom 50 forces.dump id fx fy fz
        dump_modify 1 sort id format float %.12g
        thermo_style custom step etotal press
        thermo 10
        fix 2 all print 10 "$(pe) $(etotal) $(pxx) $(pyy) $(pzz) $(pxy) $(pxz) $(pyz)" file rows.txt
        run 50
    """
    styles = ["pair deepmd", "fix dplr", "kspace pppm/dplr", "compute deeptensor/atom"]
    takeover = "".join(f"plugin unload {style}\n" for style in styles)
    found = []
    for name, start in (
        ("theirs", ""),
        ("ours", f"{takeover}plugin load {PLUGIN}/dpsinterplugin.so\n"),
    ):
        (tmp_path / f"in.{name}").write_text(start + script)
        command = [BIN / "mpiexec", "-n", str(ranks), BIN / "lmp", "-in", f"../in.{name}"]
        output = run(tmp_path / name, *command, PATH=f"{BIN}:{os.environ['PATH']}")
        assert ("\ndpsinter 0." in output) == (name == "ours")
        forces = (tmp_path / name / "forces.dump").read_text().splitlines()[-len(kinds) :]
        found.append((np.loadtxt(tmp_path / name / "rows.txt"), np.loadtxt(forces)))
    (their_rows, their_forces), (rows, forces) = found
    np.testing.assert_allclose(rows[:, :2], their_rows[:, :2], atol=1e-6)
    np.testing.assert_allclose(rows[:, 2:], their_rows[:, 2:], atol=1e-2)
    np.testing.assert_allclose(forces, their_forces, atol=1e-6)
