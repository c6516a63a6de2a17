from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from provenance.cli.setup import new_job, open_measurer
from provenance.cli.terminal import print_json
from provenance.config.settings import Profile, Settings, load_settings
from provenance.errors import ProvenanceError
from provenance.escaping import printable
from provenance.git.repository import Repository
from provenance.jobs.calibration import Calibration, calibrate, measure_history
from provenance.onboarding.profile_file import set_calibration
from provenance.reports.wording import counted

_LARGEST_FACTOR = 20
_ENOUGH_FUNCTIONS = 500


def run(arguments: Namespace) -> int:
    settings = load_settings(arguments.config, Path())
    profiles = [settings.profile(arguments.watermark)] if arguments.watermark else settings.profiles
    results = [(profile, _measure(profile, settings, arguments)) for profile in profiles]
    rows = []
    for profile, found in results:
        # A range that shows no excess may only be too small to, so a factor is never lowered.
        is_written = found.factor > (profile.calibration or 1) and not arguments.dry_run
        if is_written:
            set_calibration(Path(settings.file), profile.name, found.factor)
        levels = [level._asdict() for level in found.levels]
        rows.append(
            {"watermark": profile.name, **found._asdict(), "levels": levels, "written": is_written}
        )
        if arguments.format == "text":
            print(*_lines(profile, found, settings.file if is_written else None), sep="\n")
    if arguments.format == "json":
        print_json({"watermarks": rows})
    return 0


def _measure(profile: Profile, settings: Settings, arguments: Namespace) -> Calibration:
    alone = replace(settings, profiles=(replace(profile, calibration=None),))
    with Repository(Path()) as repository:
        repository.require_commits(arguments.revisions)
        job = new_job(alone, arguments, open_measurer(alone, arguments))
        evidence = measure_history(repository, arguments.revisions, job)
    found = calibrate(evidence, settings.false_alarm_rate)
    if not found.functions:
        raise ProvenanceError("that range has no function long enough to test. Name a longer one.")
    if found.factor > _LARGEST_FACTOR:
        raise ProvenanceError(
            f"'{profile.name}' flags {found.levels[0].flagged:,} of these {found.functions:,} "
            "functions, too many for a key's bad luck. Name a range from before the assistant."
        )
    return found


def _lines(profile: Profile, found: Calibration, written_to: str | None) -> Iterator[str]:
    yield f"Watermark '{profile.name}', on {counted(found.functions, 'function')}:"
    for level, flagged, expected in found.levels:
        yield f"  p <= {level:g}: {flagged:,} flagged, {expected:.1f} expected by chance"
    if written_to:
        yield (
            f"That is more than chance. Set calibration = {found.factor:g} in "
            f"{printable(written_to)}, which multiplies every p-value. Commit it."
        )
    elif found.factor > 1:
        yield f"That calls for calibration = {found.factor:g}. The settings are unchanged."
    else:
        yield "That is within chance. The settings are unchanged."
    if found.functions < _ENOUGH_FUNCTIONS:
        yield f"Fewer than {_ENOUGH_FUNCTIONS} functions can show only a large excess."
