"""The headline figures: against EAM, DeePMD-kit and the last release, on threads, and at start."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ase.build import bulk
from ase.io import write
from classical import compare_classical
from prepare import DPSINTER, SHARED, WORK, Case, run
from release import released_program
from search import given_and_unseen
from timing import CPUS, TURNS, on_cores, report, time_ours, time_theirs
from training import step_time

CONDITIONS = SHARED / "conditions"
MANY_ELEMENTS = SHARED / "models/27-elements.pb"


@dataclass
class Subject:
    """A model to search. The case has its shapes, and gives the frame that is timed."""

    name: str
    model: Path
    case: Case
    flags: list[object]

    def search(self, program: Path, output: Path) -> str:
        """Returns a summary of the model that was found."""
        command = [program, "compress", "-i", self.model, "-o", output, "--json"]
        return json.loads(run(*command, "--max-force-error", 0.001, *self.flags))["summary"]


def subjects(known: dict[str, Case], trained_water: Path) -> list[Subject]:
    def frames(metal: str) -> list[object]:
        return ["--data", CONDITIONS / metal / "start.xyz", CONDITIONS / metal / "melt.xyz"]

    found = [
        Subject("al", known["al"].model, known["al"], [*frames("al"), "--temperature", 900]),
        Subject("mo", known["mo"].model, known["mo"], frames("mo")),
    ]
    if trained_water.exists():
        data = given_and_unseen(known["water"])[0]
        return [*found, Subject("trained water", trained_water, known["water"], ["--data", *data])]
    print("There is no long-trained water: give --trained-water, or make it with --only trained.")
    return found


def best_of_turns(case: Case, *runs: tuple[Path, Path]) -> list[float]:
    """Each run is a program and a model. Returns the least of each one's median steps."""
    system, _ = case.frame(case.copies)
    turns = [
        [time_ours(model, system, "--seconds", 1, program=program) for program, model in runs]
        for _ in range(TURNS)
    ]
    return [min(one["microseconds_per_atom"] for one in own) for own in zip(*turns, strict=True)]


def report_ratio(measure: str, own: float, peer: float, unit: str = "µs per atom") -> None:
    report(measure, f"{peer / own:.2f}x", f"{own:.2f} against {peer:.2f} {unit}")


def compare_subject(subject: Subject, release: Path) -> Path:
    """Returns the searched model. The release's models do not change, so they are kept."""
    name, case = subject.name, subject.case
    ours, whole, old, old_whole = (
        case.folder / f"headline-{kind}.dps"
        for kind in ("searched", "whole", "searched-by-release", "whole-by-release")
    )
    summary = subject.search(DPSINTER, ours)
    run(DPSINTER, "compress", "-i", subject.model, "-o", whole)
    if not old.exists():
        subject.search(release, old)
        run(release, "compress", "-i", subject.model, "-o", old_whole)
    peer = time_theirs(case, "float32", onednn=False)
    runs = (DPSINTER, ours), (release, old), (DPSINTER, whole), (release, old_whole)
    searched, was_searched, unreduced, was_unreduced = best_of_turns(case, *runs)
    peer = min(peer, *(time_theirs(case, "float32", onednn) for onednn in (True, False)))
    report(f"{name} within 1 meV/Å", "", summary)
    report_ratio("  against DeePMD-kit", searched, peer)
    report_ratio("  against the release's search", searched, was_searched)
    report(f"{name} with nothing removed", "", "")
    report_ratio("  against DeePMD-kit", unreduced, peer)
    report_ratio("  against the release", unreduced, was_unreduced)
    return ours


def compare_with_release(water: Case, release: Path) -> None:
    old = water.folder / "float32-by-release.dps"
    run(release, "compress", "-i", water.model, "-o", old)
    own, was = best_of_turns(water, (DPSINTER, water.ours("float32")), (release, old))
    report_ratio("water with nothing removed against the release", own, was)
    turns = [
        [step_time([*on_cores(1), program], 200) for program in (DPSINTER, release)]
        for _ in range(TURNS)
    ]
    own, was = np.min(turns, axis=0)
    report_ratio("a training step against the release", own, was, "ms")


def compare_threads_on_slab(name: str, model: Path) -> None:
    """The slab fills half of its cell."""
    if len(CPUS) < 2:
        return
    slab = CONDITIONS / "al/surface.xyz"
    flags = ["--replicate", 6, 6, 1, "--seconds", 2]
    turns = [
        [time_ours(model, slab, *flags, threads=count)["microseconds_per_atom"] for count in (2, 1)]
        for _ in range(TURNS)
    ]
    two, one = np.min(turns, axis=0)
    report_ratio(f"{name} on a slab, 2 threads against 1", two, one)


def compare_element_counts() -> None:
    elements = json.loads(run(DPSINTER, "show", MANY_ELEMENTS, "--json"))["type_map"]

    def first_result(count: int) -> tuple[float, float]:
        atoms = bulk("Li", "sc", a=2.8).repeat(6)
        atoms.rattle(0.1, seed=1)
        atoms.symbols = [elements[i % count] for i in range(len(atoms))]
        path = WORK / f"{count}-elements.xyz"
        write(path, atoms)
        timed = time_ours(MANY_ELEMENTS, path, "--seconds", 0)
        return timed["load_seconds"] + timed["first_step_seconds"], timed["peak_memory_bytes"]

    turns = [[first_result(count) for count in (21, 2)] for _ in range(TURNS)]
    (many, memory), (few, _) = np.min(turns, axis=0)
    report(
        "first result, 21 elements against 2",
        f"{many / few:.2f}x",
        f"{many:.3f} against {few:.3f} s, in {memory / 1e6:.0f} MB",
    )


def compare_headline(cases: list[Case], trained_water: Path) -> None:
    known = {case.name: case for case in cases}
    release = released_program()
    for subject in subjects(known, trained_water):
        searched = compare_subject(subject, release)
        if subject.name == "al":
            compare_classical(searched)
            compare_threads_on_slab("al within 1 meV/Å", searched)
            reduced = searched.with_name("headline-reduced.dps")
            run(DPSINTER, "convert-backend", searched, reduced, "--part", "reduced")
            compare_threads_on_slab("al, its reduced part alone,", reduced)
            compare_threads_on_slab("al with nothing removed", subject.case.ours("float32"))
    compare_with_release(known["water"], release)
    compare_element_counts()
