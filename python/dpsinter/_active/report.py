"""What a job found, as text and as a page."""

from html import escape
from typing import Any

_REASONS = {
    "max_force_error": "It stopped because the force error on fresh frames is within its limit.",
    "max_labels": "It stopped at --max-labels, before the force error was within its limit.",
    "time_limit": "It stopped at --time-limit, before the force error was within its limit.",
}
_COLUMNS = (
    "structure",
    "temperature (K)",
    "fresh frames",
    "force error (eV/Å)",
    "share of the forces",
    "energy error (eV/atom)",
)
_STYLE = (
    "body{font:16px/1.5 sans-serif;max-width:56em;margin:2em auto;padding:0 1em}"
    "table{border-collapse:collapse}td,th{padding:.2em .8em;text-align:right;"
    "border-bottom:1px solid #ccc}p{overflow-wrap:anywhere}"
)


def _cells(errors: dict[str, Any]) -> list[str]:
    return [
        errors["structure"],
        f"{errors['temperature']:g}",
        f"{errors['frames']:g}",
        f"{errors['force_error']:.3g}",
        f"{errors['force_error'] / (errors['force'] + 1e-30):.1%}",
        f"{errors['energy_error']:.2g}",
    ]


def _sentences(found: dict[str, Any]) -> list[str]:
    student, limit = found["student"], found["max_force_error"]
    failures = f" It has failed on {found['failed_frames']}." if found["failed_frames"] else ""
    return [
        _REASONS[found["stopped_at"]],
        f"That limit is {f'{limit:g} eV/Å' if limit else '5% of the forces'} in each row.",
        f"The student is a DPA-4C with {student['channels']} channels and a fitting net of "
        f"{'-'.join(map(str, student['neuron']))}, trained on {found['labels']} frames.",
        f"This job asked the teacher about {found['teacher_calls']} frames.{failures}",
    ]


def to_text(found: dict[str, Any]) -> str:
    rows = [_COLUMNS, *map(_cells, found["errors"])]
    table = [
        "  ".join(cell.rjust(len(name)) for cell, name in zip(row, _COLUMNS, strict=True))
        for row in rows
    ]
    files = f"The student is in {found['output']}, and the labels are in {found['labels_folder']}."
    return "\n".join([*table, "", *_sentences(found), files])


def _table(names: tuple[str, ...], rows: list[list[str]]) -> str:
    lines = ["".join(f"<th>{escape(name)}</th>" for name in names)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def to_html(found: dict[str, Any]) -> str:
    rounds = [
        [
            str(one["labels"]),
            str(one["student"]["channels"]),
            *_cells(errors),
            str(one["collapsed_runs"]),
        ]
        for one in found["rounds"]
        for errors in one["errors"]
    ]
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            f"<title>dpsinter distil</title><style>{_STYLE}</style></head><body>",
            "<h1>A student and its errors</h1>",
            f"<p>{escape(' '.join(_sentences(found)))}</p>",
            "<p>Errors are RMS differences from the teacher, on frames that were drawn at random "
            "from the student's own dynamics after it was trained.</p>",
            _table(_COLUMNS, [_cells(errors) for errors in found["errors"]]),
            "<h2>Each round</h2>",
            _table(("labels", "channels", *_COLUMNS, "collapsed runs"), rounds),
            f"<p>The teacher is {escape(found['teacher'])}. "
            f"This is dpsinter {escape(found['version'])}.</p></body></html>\n",
        ]
    )
