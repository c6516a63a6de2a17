"""Array code that is written once, and runs in numpy on the host or in torch on a card.

Keyed functions and likelihoods use only what the two libraries spell alike, and what is here.
They answer in the kind of array that they are given.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = Any
Result = TypeVar("Result")


@dataclass(frozen=True)
class Device:
    """Where keyed values and likelihoods are worked out."""

    put: Callable[[NDArray[Any]], Array]
    breadth: int
    """How many times more it takes on at once than fits a processor's cache."""
    when_full: tuple[type[Exception], ...] = ()

    def run(self, work: Callable[["Device"], Result]) -> Result:
        """On the host, if the model has left too little memory."""
        try:
            return work(self)
        except self.when_full:
            return work(HOST)


HOST = Device(np.asarray, 1)


def library(array: Array) -> Any:
    """Whoever made a tensor has imported torch."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def beside(other: Array, values: NDArray[Any]) -> Array:
    """The values, where the other array is."""
    return library(other).asarray(values, device=other.device)


def to_host(array: Array) -> NDArray[Any]:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def on_host(method: Callable[[Any, Array, Array], Array]) -> Callable[[Any, Array, Array], Array]:
    """For a keyed function that draws from a sequential stream, or takes a digest."""

    @functools.wraps(method)
    def moved(self: object, contexts: Array, ids: Array) -> Array:
        return beside(ids, method(self, to_host(contexts), to_host(ids)))

    return moved


def floats(array: Array) -> Array:
    return library(array).asarray(array, dtype=library(array).float32)


def doubles(array: Array) -> Array:
    return library(array).asarray(array, dtype=library(array).float64)


def choose(index: Array, options: Sequence[Array]) -> Array:
    chosen = options[0]
    for number, option in enumerate(options[1:], start=1):
        chosen = library(index).where(index == number, option, chosen)
    return chosen


def runs(array: Array, length: int) -> Array:
    """[starts, ..., length]: a view of every run along the first axis."""
    if isinstance(array, np.ndarray):
        return np.lib.stride_tricks.sliding_window_view(array, length, axis=0)
    return array.unfold(0, length, 1)


def nth_least(array: Array, place: int) -> Array:
    """Counted from 0."""
    if isinstance(array, np.ndarray):
        return np.partition(array, place)[place]
    return array.sort().values[place]
