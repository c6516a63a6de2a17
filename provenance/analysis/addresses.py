"""The digest of a set-up, which covers everything but the text that affects a result."""

import dataclasses
import json
import platform
import sys
from collections.abc import Sequence

import numpy as np
import tokenizers

from provenance import process
from provenance.analysis.scorers import Scorers
from provenance.analysis.watermark import Watermark
from provenance.cache import Cache, address
from provenance.config.digests import slow_digest
from provenance.identity import code_digest
from provenance.models.files import ModelFiles

_CODE_BEHIND_RESULTS = ("analysis", "models", "schemes", "scoring", "evidence.py", "flow.py")
_APPLIED_LATER = dict.fromkeys(("calibration", "calibrated_for", "key_check"))


def setup_digest(
    watermarks: Sequence[Watermark], device: str, dtype: str, scorers: Scorers, cache: Cache
) -> bytes:
    setup = [
        (
            dataclasses.asdict(watermark.profile) | _APPLIED_LATER,
            watermark.files.identity(weights=False),
            watermark.scorer_files
            and _runtime(watermark.scorer_files, device, dtype, scorers, cache),
        )
        for watermark in watermarks
    ]
    public = [code_digest(*_CODE_BEHIND_RESULTS), np.__version__, tokenizers.__version__, setup]
    return slow_digest(public, [watermark.key for watermark in watermarks])


def _runtime(files: ModelFiles, device: str, dtype: str, scorers: Scorers, cache: Cache) -> object:
    """A scorer's files, libraries and the dtype that it will run in."""
    from importlib import metadata

    import psutil

    asked = [
        files.identity(weights=True),
        device,
        *map(metadata.version, ("torch", "transformers")),
    ]
    # Only torch can say what "auto" comes to, and is slow to import. Its answer holds until a boot.
    machine = platform.node(), psutil.boot_time() // 60, process.variable("CUDA_VISIBLE_DEVICES")
    at = address(json.dumps([code_digest("models"), asked, dtype, machine, type(scorers).__name__]))
    known = cache.get([at]).get(at)
    if known is None or sys.modules.get("torch"):
        known, earlier = scorers.precision(files, device, dtype), known
        if known != earlier:
            cache.put({at: known})
    return asked, known
