"""The texts of a run's units, parked in a nameless temporary file to spare memory."""

import os
import pickle
import tempfile
import threading
from collections.abc import Callable
from typing import Self

from provenance.errors import ProvenanceError
from provenance.evidence import Excerpt
from provenance.source.units import Excerpts, Unit

_BYTES_IN_MEMORY = 2**22


class ExcerptStore:
    def __init__(self, reread: Callable[[Unit], Excerpts] | None = None) -> None:
        """`reread` is for units that an earlier run found."""
        self._reread = reread
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._offsets: dict[str, int] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def keep(self, unit: Unit, excerpts: Excerpts) -> Unit:
        if (name := _name(unit)) not in self._offsets:
            try:
                with self._lock:
                    self._offsets[name] = self._file.seek(0, os.SEEK_END)
                    self._file.write(pickle.dumps(tuple(map(tuple, dict.fromkeys(excerpts)))))
                    self._file.flush()
            except OSError as error:
                raise ProvenanceError(
                    f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. "
                    "Free some space, or set TMPDIR."
                ) from error
        return unit

    def of(self, unit: Unit) -> Excerpts:
        if _name(unit) not in self._offsets and self._reread:
            self.keep(unit, self._reread(unit))
        with self._lock:
            self._file.seek(self._offsets[_name(unit)])
            rows = pickle.load(self._file)
        return Excerpts(Excerpt(*rows[0]), Excerpt(*rows[-1]))


def _name(unit: Unit) -> str:
    return unit.digest + unit.whole_digest if unit.addition else unit.digest
