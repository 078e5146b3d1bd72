"""Warnings of the compiled code."""

import inspect
import warnings

# The last warning of a model comes from a finalizer, which `weakref` calls.
_INSIDE = ("dpsinter.", "weakref")


def warn(message: str) -> None:
    """Warns at the first line outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_INSIDE):
        frame, level = frame.f_back, level + 1
    warnings.warn(f"dpsinter: {message}", stacklevel=level)
