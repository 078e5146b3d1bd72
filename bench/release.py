"""Builds the last release, so that the benchmark can run it beside the working tree."""

from pathlib import Path

from prepare import ROOT, WORK, run
from timing import CPUS

RELEASE = "8fd4c57338814ec9f7863880b091460c486722ac"


def released_program() -> Path:
    """The build takes minutes, so it is kept."""
    folder = WORK / f"release-{RELEASE[:7]}"
    program = folder / "build/bin/dpsinter"
    if not program.exists():
        print(f"building the release {RELEASE[:7]}", flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        run("git", "archive", "-o", folder / "source.tar", RELEASE, cwd=ROOT)
        run("tar", "xf", "source.tar", cwd=folder)
        run("cmake", "--preset", "release", cwd=folder)
        run("cmake", "--build", "build", "-j", len(CPUS), "--target", "dpsinter", cwd=folder)
    return program
