"""Runs a real i-PI server, and dpsinter as its client."""

import json
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from support import BIN, PLAIN, Values, run

# CODATA 2018. The tests give i-PI atomic units, since its own conversions have only eight digits.
BOHR, HARTREE = 0.529177210903, 27.211386245988

INPUT = """
<simulation verbosity="medium">
  <output prefix="out">
    <properties filename="totals">[potential, virial_md, volume]</properties>
    <trajectory filename="forces" format="xyz">forces</trajectory>
  </output>
  <total_steps>{steps}</total_steps>
  <ffsocket name="dpsinter" mode="{mode}">
    <address>{host}</address><port>{port}</port>{socket}
  </ffsocket>
  <system>
    <initialize nbeads="1"><file mode="xyz">start.xyz</file></initialize>
    <forces><force forcefield="dpsinter"/></forces>
    <ensemble><temperature units="kelvin">300</temperature></ensemble>
    <motion mode="dynamics"><dynamics mode="nve"><timestep>40</timestep></dynamics></motion>
  </system>
</simulation>
"""


def write_files(folder, frame, unix=True, **changes):
    """Writes `start.xyz` and `client.json`, and returns the configuration."""
    cell = " ".join(map(str, frame.cell.T.ravel() / BOHR))
    lines = [
        str(len(frame.types)),
        f"# CELL{{H}}: {cell} positions{{atomic_unit}} cell{{atomic_unit}}",
    ]
    for type, (x, y, z) in zip(frame.types, frame.positions / BOHR, strict=True):
        lines.append(f"{('Cu', 'Ag')[type]} {x} {y} {z}")
    (folder / "start.xyz").write_text("\n".join(lines) + "\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config = {
        "verbose": False,
        "use_unix": unix,
        "host": f"dpsinter-test-{uuid.uuid4().hex}" if unix else "127.0.0.1",
        "port": port,
        "graph_file": str(PLAIN),
        "coord_file": "start.xyz",
        "atom_type": {"Cu": 0, "Ag": 1},
    } | changes
    config = {key: value for key, value in config.items() if value is not None}
    (folder / "client.json").write_text(json.dumps(config))
    return config


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def running(folder, config):
    """i-PI on `input.xml`, from when it listens."""
    log, address = folder / "ipi.log", Path(f"/tmp/ipi_{config['host']}")
    with log.open("w") as output:
        command = [BIN / "python", "-u", BIN / "i-pi", "input.xml"]
        server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        wait_for(
            lambda: "Starting the polling thread" in log.read_text() or server.poll() is not None
        )
        assert server.poll() is None, log.read_text()
        yield server
    finally:
        server.kill()
        server.wait()
        if config["use_unix"]:
            address.unlink(missing_ok=True)


def serving(folder, config, steps=1, socket=""):
    mode = "unix" if config["use_unix"] else "inet"
    (folder / "input.xml").write_text(INPUT.format(steps=steps, mode=mode, socket=socket, **config))
    return running(folder, config)


def client(folder, **options):
    return run(BIN / "dpsinter", "ipi", "client.json", cwd=folder, **options)


def first_values(folder):
    """Of the first frame, as i-PI printed them: forces have six digits, and the rest nine."""
    totals = np.loadtxt(folder / "out.totals", ndmin=2)[0] * HARTREE
    lines = (folder / "out.forces_0.xyz").read_text().splitlines()
    forces = np.loadtxt(lines[2 : 2 + int(lines[0])], usecols=(1, 2, 3)) * HARTREE / BOHR
    virial = totals[1:][[0, 3, 4, 3, 1, 5, 4, 5, 2]] * totals[7] / HARTREE
    return Values(totals[0], forces, virial.reshape(3, 3))
