"""Cutting a stream of work into pieces, and letting its stages overlap."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: Callable[[Item], int], full: int) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    filled = 0
    for item in items:
        chunk.append(item)
        filled += size(item)
        if filled >= full:
            yield chunk
            chunk, filled = [], 0
    if chunk:
        yield chunk


def ahead(items: Iterator[Item]) -> Generator[Item]:
    """The same items. While one is in use, another thread makes the next."""
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item
