"""Matching atoms to a model's types by the names of their elements."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpsinter._native import Error


def types_by_name(type_map: Sequence[str]) -> dict[str, int]:
    """A name that stands twice says nothing, and is left out."""
    return {name: index for index, name in enumerate(type_map) if type_map.count(name) == 1}


def match_types(
    numbers: ArrayLike, names: Sequence[str], known: Mapping[str, int], model: object
) -> NDArray[np.int32]:
    """The `known` type of each of `names[numbers]`. Negative numbers stay as they are."""
    numbers = np.asarray(numbers)
    types = numbers.astype(np.int32)
    for number in np.unique(numbers[numbers >= 0]):
        if names[number] not in known:
            raise Error(f"{model}: it has no type for {names[number]} (it has: {' '.join(known)})")
        types[numbers == number] = known[names[number]]
    return types
