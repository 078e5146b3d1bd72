"""Times DeePMD-kit's own LAMMPS plugin and i-PI client, on its library and on ours."""

import json
import os
import socket
import struct
import subprocess
import sys
import time
import uuid
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from dynamics import lammps_input, loop_time, runs
from prepare import DPSINTER, Case, run
from timing import on_cores, peer_environment, report

SITE = Path(str(distribution("deepmd-kit").locate_file("")))
LIBRARIES = SITE / "deepmd/lib"
BOHR = 0.529177210903
FRAMES = 12

Environment = dict[str, str]


def environment(ours: bool, onednn: bool = False) -> Environment:
    folders = [SITE / "tensorflow", SITE / "tensorflow/python", LIBRARIES, Path(sys.prefix) / "lib"]
    own = json.loads(run(DPSINTER, "info", "--json"))["deepmd_c_library"]
    paths = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "LD_PRELOAD": own if ours else ""}
    return peer_environment(onednn) | paths


def in_lammps(case: Case, model: Path, variables: Environment) -> float:
    steps = lammps_input(case, model, (1, 1, 1), runs(3, 10))
    script = steps.with_suffix(".client")
    script.write_text(f"plugin load {LIBRARIES}/libdeepmd_lmpplugin.so\ninclude {steps}\n")
    command = [*on_cores(1), SITE / "lammps/lmp", "-in", script, "-log", "none", "-nocite"]
    return loop_time(run(*command, env=variables))


def in_ipi(case: Case, model: Path, variables: Environment) -> float:
    """This is the client's time to answer, without that of i-PI itself."""
    system, arrays = case.frame((1, 1, 1))
    frame, names = np.load(arrays), (system / "type_map.raw").read_text().split()
    atoms, name = len(frame["types"]), f"dpsinter-bench-{uuid.uuid4().hex}"
    lines = "".join(f"{names[type]} 0 0 0\n" for type in frame["types"])
    (case.folder / "client.xyz").write_text(f"{atoms}\n\n{lines}")
    config = {"verbose": False, "use_unix": True, "host": name, "port": 1, "graph_file": str(model)}
    config |= {"coord_file": "client.xyz", "atom_type": {one: names.index(one) for one in names}}
    (case.folder / "client.json").write_text(json.dumps(config))
    cell = frame["box"].reshape(3, 3).T / BOHR
    request = b"POSDATA     " + cell.tobytes() + np.linalg.inv(cell).tobytes()
    request += struct.pack("i", atoms) + (frame["coord"] / BOHR).tobytes() + b"GETFORCE    "

    times = []
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"/tmp/ipi_{name}")
        server.listen()
        server.settimeout(200)
        command = [*on_cores(1), str(LIBRARIES / "dp_ipi"), "client.json"]
        quiet = subprocess.DEVNULL
        client = subprocess.Popen(
            command, cwd=case.folder, env=variables, stdout=quiet, stderr=quiet
        )
        try:
            stream = server.accept()[0].makefile("rwb")
            for _ in range(FRAMES):
                start = time.perf_counter()
                stream.write(request)
                stream.flush()
                if not stream.read(24 + 8 * (3 * atoms + 9)).startswith(b"FORCEREADY"):
                    sys.exit("dp_ipi gave no forces")
                stream.read(struct.unpack("i", stream.read(4))[0])
                times.append(time.perf_counter() - start)
        finally:
            client.kill()
            client.wait()
            os.unlink(f"/tmp/ipi_{name}")
    return 1e6 * min(times) / atoms


def compare_clients(case: Case) -> None:
    """DeePMD-kit runs its compressed float32 model. Our library runs that, and our own."""
    compressed = case.theirs("float32")
    plain = case.folder / "float32.dps"
    run(DPSINTER, "compress", "-i", case.model, "-o", plain)
    for name, measure in (("LAMMPS plugin", in_lammps), ("dp_ipi", in_ipi)):
        turns = [
            (
                measure(case, compressed, environment(ours=False, onednn=onednn)),
                measure(case, compressed, environment(ours=True)),
                measure(case, plain, environment(ours=True)),
            )
            for onednn in (False, True, False, True)
        ]
        peer, *own = np.min(turns, axis=0)
        for took, file in zip(own, ("the same file", "our compressed file"), strict=True):
            report(
                f"{case.name}, its {name}, {file}",
                f"{peer / took:.1f}x",
                f"{took:.1f} against {peer:.1f} µs per atom",
            )
