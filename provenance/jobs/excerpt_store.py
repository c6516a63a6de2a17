"""The excerpts of a run's units, parked in a nameless temporary file to spare memory."""

import os
import pickle
import tempfile
from collections.abc import Callable
from typing import Self

from provenance.errors import ProvenanceError
from provenance.evidence import Excerpt
from provenance.source.spans import Span
from provenance.source.units import Unit

_BYTES_IN_MEMORY = 2**22


class ExcerptStore:
    def __init__(self, reread: Callable[[Unit], Span] | None = None) -> None:
        """`reread` is for units that an earlier run found."""
        self._reread = reread
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._offsets: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def keep(self, unit: Unit, span: Span) -> Unit:
        if unit.whole_digest not in self._offsets:
            try:
                self._offsets[unit.whole_digest] = self._file.seek(0, os.SEEK_END)
                self._file.write(pickle.dumps(tuple(span.excerpt)))
                self._file.flush()
            except OSError as error:
                raise ProvenanceError(
                    f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. "
                    "Free some space, or set TMPDIR."
                ) from error
        return unit

    def of(self, unit: Unit) -> Excerpt:
        """All of its function."""
        if unit.whole_digest not in self._offsets and self._reread:
            self.keep(unit, self._reread(unit))
        self._file.seek(self._offsets[unit.whole_digest])
        return Excerpt(*pickle.load(self._file))
