import json
import subprocess

import pytest
from server import client, first_values, serving, wait_for, write_files
from support import BIN, PARAMS, alloy, default_fparam_model, needed_sel, small_sel_model


@pytest.mark.parametrize("unix", [True, False], ids=["unix", "loopback"])
def test_a_run_to_its_end(tmp_path, unix):
    frame = alloy()
    with serving(tmp_path, write_files(tmp_path, frame, unix), steps=5) as server:
        output = client(tmp_path).stdout
        assert server.wait(60) == 0
    assert "has finished, after 6 frames" in output
    first_values(tmp_path).check(frame.predict(), 1e-5)


def first_of_a_run(folder, config):
    with serving(folder, config) as server:
        output = client(folder).stdout
        server.wait(60)
    return first_values(folder), output


@pytest.mark.parametrize("atom_type", [None, {"Cu_1": 1, "Ag_1": 0}])
def test_types_come_from_atom_type_or_else_the_model(tmp_path, atom_type):
    frame = alloy()
    config = write_files(tmp_path, frame, atom_type=atom_type, coord_file="names.xyz")
    names = (tmp_path / "start.xyz").read_text()
    if atom_type:
        names = names.replace("Cu ", "Cu_1 ").replace("Ag ", "Ag_1 ")
    (tmp_path / "names.xyz").write_text(names)
    types = 1 - frame.types if atom_type else frame.types
    first_of_a_run(tmp_path, config)[0].check(frame.with_types(types).predict(), 1e-5)


def test_a_models_default_fparam(tmp_path):
    frame, model = alloy(), default_fparam_model(tmp_path / "model.dps", [70.0])
    found, _ = first_of_a_run(tmp_path, write_files(tmp_path, frame, graph_file=str(model)))
    found.check(frame.predict(model, fparam=[70]), 1e-5)


def test_the_total_overflow_of_sel(tmp_path):
    frame, model = alloy(), small_sel_model(tmp_path / "model.dps")
    _, output = first_of_a_run(tmp_path, write_files(tmp_path, frame, graph_file=str(model)))
    assert "in all, 96 of 96 atoms, in 2 of 2 frames" in output
    assert f"a model with sel {needed_sel([frame], [2, 2])} would hold" in output


@pytest.mark.parametrize("unix", [True, False], ids=["unix", "loopback"])
def test_a_server_that_goes_away_ends_the_client(tmp_path, unix):
    with serving(tmp_path, write_files(tmp_path, alloy(), unix), steps=10**7) as server:
        command = [BIN / "dpsinter", "ipi", "client.json"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as ours:
            try:
                forces = tmp_path / "out.forces_0.xyz"
                wait_for(lambda: forces.exists() and forces.stat().st_size > 0)
                server.kill()
                message = ours.communicate(timeout=30)[1]
            finally:
                ours.kill()
    assert ours.returncode == 1 and "the server went away" in message


def error_of(folder):
    done = client(folder, check=False)
    assert done.returncode == 1
    return done.stdout


def test_a_client_with_other_atoms_leaves_the_server_to_others(tmp_path):
    config = write_files(tmp_path, alloy(), coord_file="one.xyz")
    (tmp_path / "one.xyz").write_text("1\n\nCu 0 0 0\n")
    with serving(tmp_path, config):
        assert "it sends 48 atoms, but coord_file has 1" in error_of(tmp_path)
        (tmp_path / "client.json").write_text(json.dumps(config | {"coord_file": "start.xyz"}))
        assert "has finished" in client(tmp_path, timeout=30).stdout


def test_a_server_that_sends_batches(tmp_path):
    config = write_files(tmp_path, alloy())
    with serving(tmp_path, config, socket="<batch_size>2</batch_size>"):
        assert "remove <batch_size>" in error_of(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "cannot connect: No such file or directory; start i-PI first"),
        ({"host": "x" * 200}, "a socket's path has at most 107 bytes"),
        ({"host": None}, 'client.json: the key "host" is missing'),
        ({"use_unix": "yes"}, "expected true or false"),
        ({"use_unix": False, "host": "127.0.0.1", "port": 70000}, '"port" is 70000, expected a'),
        ({"graph_file": "absent.pb"}, "absent.pb: "),
        ({"graph_file": str(PARAMS)}, "needs fparam or aparam, which i-PI does not send"),
        ({"atom_type": {"Cu": 0}}, '"Ag" is not in "atom_type"'),
        ({"atom_type": {"Cu": 0, "Ag": 2}}, "the type 2, but the model's types are 0 to 1"),
        ({"atom_type": {"Cu": 0, "Ag": 0}}, "gives Ag the type 0, which the model calls Cu"),
        ({"coord_file": "client.json"}, "client.json: line 1 is"),
        ({"prot": 1}, 'the key "prot" is not used'),
        ({"_comment": json.loads("[" * 20 + "]" * 20)}, "nested more than 16 deep"),
    ],
)
def test_bad_configurations(tmp_path, changes, message):
    write_files(tmp_path, alloy(), **changes)
    assert message in error_of(tmp_path)


def test_files_that_are_cut_short(tmp_path):
    write_files(tmp_path, alloy())
    for name, message in [("start.xyz", "start.xyz: line "), ("client.json", "is not valid JSON")]:
        (tmp_path / name).write_text((tmp_path / name).read_text().rsplit(" ", 2)[0])
        assert message in error_of(tmp_path)
