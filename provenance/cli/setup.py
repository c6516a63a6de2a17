"""From arguments to an analyser."""

from argparse import Namespace

from provenance.analysis.analyser import Analyser
from provenance.analysis.watermark import Watermark
from provenance.cache import Cache
from provenance.config.folders import cache_folder
from provenance.config.keys import find_key
from provenance.config.settings import Settings


def open_analyser(settings: Settings, arguments: Namespace) -> Analyser:
    keys = [find_key(profile.name) for profile in settings.profiles]
    watermarks = [
        Watermark(profile, key, arguments.download)
        for profile, key in zip(settings.profiles, keys, strict=True)
    ]
    cache = Cache(None if arguments.no_cache else cache_folder())
    return Analyser(watermarks, cache, arguments.device, settings.dtype)
