from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from provenance.analysis.setup import Setup
from provenance.cli.setup import find_setup, new_job, open_analyser
from provenance.cli.terminal import print_json
from provenance.config.digests import check_value
from provenance.config.keys import what_calibration_depends_on
from provenance.config.lookup import Configs, load_settings
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError
from provenance.escaping import printable
from provenance.git.repository import Repository
from provenance.jobs.calibration import Calibration, calibrate, measure_history
from provenance.onboarding.profile_file import set_values
from provenance.reports.wording import counted

_LARGEST_FACTOR = 20
_ENOUGH_FUNCTIONS = 500


def run(arguments: Namespace) -> int:
    settings = load_settings(arguments.config)
    setup = find_setup(settings, arguments, arguments.watermark)
    chosen = zip(setup.settings.profiles, setup.keys, strict=True)
    results = [(profile, key, _measure(profile, key, setup, arguments)) for profile, key in chosen]
    rows = []
    for profile, key, found in results:
        # A range that shows no excess may only be too small to, so a factor is never lowered.
        is_written = found.factor > (profile.calibration or 1) and not arguments.dry_run
        is_outdated = profile.calibration != settings.profile(profile.name).calibration
        if is_changed := is_written or (is_outdated and not arguments.dry_run):
            _write(Path(settings.file), profile, key, found.factor)
        levels = [level._asdict() for level in found.levels]
        rows.append(
            {"watermark": profile.name, **found._asdict(), "levels": levels, "written": is_written}
        )
        if arguments.format == "text":
            before = settings.profile(profile.name).calibration or 1
            print(*_lines(profile.name, found), sep="\n")
            print(
                _change(settings.file, before, found.factor)
                if is_changed
                else "The settings are unchanged."
            )
    if arguments.format == "json":
        print_json({"watermarks": rows})
    return 0


def _write(path: Path, profile: Profile, key: str, factor: float) -> None:
    check = check_value(what_calibration_depends_on(profile, key))
    values = {"calibration": factor, "calibrated-for": check}
    set_values(path, profile.name, values if factor > 1 else dict.fromkeys(values))


def _measure(profile: Profile, key: str, setup: Setup, arguments: Namespace) -> Calibration:
    alone = setup.with_profiles([replace(profile, calibration=None)], [key])
    with Repository(Path()) as repository:
        analyser = open_analyser(alone, arguments)
        job = new_job(arguments, lambda _: analyser, Configs(Path(setup.settings.file)))
        evidence = measure_history(repository, arguments.revisions, job, alone.settings)
    found = calibrate(evidence, setup.settings.false_alarm_rate)
    if not found.functions:
        raise ProvenanceError("that range has no function long enough to test. Name a longer one.")
    if found.factor > _LARGEST_FACTOR:
        raise ProvenanceError(
            f"'{profile.name}' flags {found.levels[0].flagged:,} of these {found.functions:,} "
            "functions, too many for a key's bad luck. Name a range from before the assistant."
        )
    return found


def _lines(name: str, found: Calibration) -> Iterator[str]:
    yield f"Watermark '{name}', on {counted(found.functions, 'function')}:"
    for level, flagged, expected in found.levels:
        yield f"  p <= {level:g}: {flagged:,} flagged, {expected:.1f} expected by chance"
    rate = found.levels[0].level
    if found.factor > 1:
        yield (
            f"At your false-alarm rate of {rate:g}, this key flags {found.factor:g} times as much "
            "as it should, which is too many for chance."
        )
    else:
        yield f"At your false-alarm rate of {rate:g}, that is within chance."
    if found.functions < _ENOUGH_FUNCTIONS:
        yield f"Fewer than {_ENOUGH_FUNCTIONS} functions can show only a large excess."


def _change(path: str, before: float, now: float) -> str:
    if now == 1:
        return (
            f"Changed {printable(path)}: removed a calibration that was for another key or scorer."
        )
    return (
        f"Changed {printable(path)}: calibration was {before:g} and is now {now:g}. P-values are "
        "multiplied by that, so the faintest flags will go. Commit the file."
    )
