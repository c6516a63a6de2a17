from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from provenance.cli.terminal import as_json_text, print_json, progress_bar
from provenance.config.folders import write_atomically
from provenance.config.keys import NoKeyError, find_key
from provenance.config.lookup import load_settings
from provenance.config.settings import DEFAULT_SCORER, Profile, Settings, parse_profile
from provenance.errors import ProvenanceError
from provenance.escaping import printable
from provenance.evaluation.charts import draw_charts
from provenance.evaluation.edits import EDITS
from provenance.evaluation.experiment import Experiment, Options
from provenance.evaluation.results import table_lines, tables
from provenance.evaluation.tasks import Task, read_tasks, with_samples
from provenance.schemes.key_formats import KEY_FORMATS

_OVERRIDES = ("generator", "model", "scorer", "gamma", "delta", "rng")


def run(arguments: Namespace) -> int:
    tasks = read_tasks(arguments.data)
    tasks = with_samples(tasks, arguments.samples) if arguments.samples else tasks
    tasks = tasks[arguments.start - 1 :][: arguments.limit]
    settings, profile = _profile(arguments)
    temperatures = arguments.temperature or [None]
    if len(temperatures) > 1 and any(task.marked is not None for task in tasks):
        raise ProvenanceError("given samples have one temperature. Name only that one.")
    if "walk" in arguments.edits and not all(task.tests for task in tasks):
        raise ProvenanceError('the walk is judged by tests. Give each task its "tests".')
    options = _options(arguments, settings)
    key = _key(profile, settings, tasks)
    experiment = Experiment(replace(profile, key_check=None), key, options, progress_bar)
    options.folder.mkdir(parents=True, exist_ok=True)
    comparisons = [one for value in temperatures for one in experiment.run(tasks, value)]
    if not comparisons:
        raise ProvenanceError("no sample can be tested: each needs 16 tokens or more.")

    found = tables(comparisons, settings.false_alarm_rate)
    charts = [chart.name for chart in draw_charts(comparisons, options.folder)]
    results = {"profile": profile.given(*_OVERRIDES), "tables": found, "charts": charts}
    write_atomically(options.folder / "results.json", as_json_text(results))
    if arguments.format == "json":
        print_json(results)
        return 0
    for table in found:
        print(*table_lines(table), "", sep="\n")
    print("Percent, with 95% intervals. Own: at the threshold that the detector itself states.")
    print(f"results.json, {', '.join(charts)} and samples are in {printable(str(options.folder))}.")
    return 0


def _profile(arguments: Namespace) -> tuple[Settings, Profile]:
    """The configured one with the options' changes, or one from the options alone."""
    changes = {
        name: value for name in _OVERRIDES if (value := getattr(arguments, name)) is not None
    }
    if {"generator", "model"} <= changes.keys() and not (arguments.config or arguments.watermark):
        settings, values = Settings(()), changes
    else:
        settings = load_settings(arguments.config)
        known = vars(settings.profile(arguments.watermark)) | changes
        if "generator" in changes:  # It may read the key in another format.
            known["key_check"] = None
        values = {
            name.replace("_", "-"): value for name, value in known.items() if value is not None
        }
    for temperature in arguments.temperature or ():
        parse_profile(values | {"temperature": temperature}, Path("the options"))
    profile = parse_profile(values, Path("the options"))
    return settings, replace(
        profile, rng=profile.rng or "cpu", calibration=None, calibrated_for=None
    )


def _key(profile: Profile, settings: Settings, tasks: list[Task]) -> str:
    try:
        return find_key(profile, settings)
    except NoKeyError:
        if any(task.marked is not None for task in tasks):
            raise
        return KEY_FORMATS[profile.preset.key_format].public(0)


def _options(arguments: Namespace, settings: Settings) -> Options:
    named = (it for name in arguments.edits for it in (EDITS if name == "all" else [name]))
    edits = dict.fromkeys(["none", *named])
    return Options(
        arguments.ask,
        [f"{word} prompt" for word in dict.fromkeys(arguments.prompts)],
        list(edits),
        arguments.max_tokens,
        arguments.other_keys,
        arguments.output,
        arguments.device,
        settings.dtype,
        arguments.download,
        arguments.attacker or DEFAULT_SCORER,
    )
