"""The doctor's checks, each as a line for the user."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from provenance.analysis.setup import Setup
from provenance.analysis.watermark import Watermark
from provenance.config.digests import check_value
from provenance.config.endpoint import Endpoint
from provenance.config.keys import DEMO_KEY, DEMO_NAME, LONG_DEMO_KEY, locate_key, parse_key
from provenance.config.settings import Profile, Settings
from provenance.daemon.client import DaemonClient, daemon_status
from provenance.errors import ProvenanceError
from provenance.evidence import Analyser, RequestContext
from provenance.git.repository import Repository
from provenance.onboarding.profile_file import set_values
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS

WHEN_COLD = (
    "Switch to `letters`, which marks at any temperature: run `provenance init --name NEW`. "
    "Or have your clients ask for 0.7 or more, and give the profile that temperature."
)


class State(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAILED = "failed"


class Check(NamedTuple):
    name: str
    state: State
    message: str


def public_key_warning(profile: Profile, key: str) -> str | None:
    parse, defaults = (
        KEY_FORMATS[profile.preset.key_format].parse,
        (it.default_keys for it in PRESETS.values()),
    )
    public = map(parse, {DEMO_KEY, LONG_DEMO_KEY}.union(*defaults))
    return (
        "this key is a public one, so anyone can forge or strip the mark"
        if parse_key(key, profile, "the key") in public
        else None
    )


def check_key(profile: Profile, settings: Settings) -> Iterator[Check]:
    key, origin = locate_key(profile, settings)
    yield Check("key", State.OK, f"'{profile.name}' has its key from {origin}")
    if origin.startswith("PROVENANCE_KEY"):
        advice = "an editor or its git panel may lack that variable; `provenance init` stores it"
        yield Check("key", State.NOTE, advice)
    if warning := public_key_warning(profile, key):
        yield Check("key", State.NOTE, warning)


def add_key_check(proven: Watermark, config: Path) -> Iterator[Check]:
    """From now on, another key is an error."""
    name = proven.profile.name
    if proven.profile.key_check or name == DEMO_NAME:
        return
    try:
        set_values(config, name, {"key-check": check_value(proven.key)})
    except ProvenanceError as error:
        yield Check("key check", State.NOTE, f"not added: {error}")
    else:
        yield Check("key check", State.OK, f"added to '{name}' in {config}. Commit it")


def undetectable(profile: Profile) -> str | None:
    """Why an assistant with these settings leaves too little of a mark to find, and what to do."""
    cause = profile.effective_preset.why_no_mark(profile.temperature, profile.top_k)
    if cause is None:
        return None
    advice = WHEN_COLD if cause.startswith("temperature") else "Raise it on the server."
    return f"{cause} is too low for {profile.generator} to leave a mark that can be found. {advice}"


def check_model(watermark: Watermark) -> Check:
    profile, size = watermark.profile, watermark.tokenizer.get_vocab_size()
    tests = len(watermark.parameters)
    if cause := undetectable(profile):
        return Check("model", State.FAILED, cause)
    scorer = f"scored by {profile.scorer_name}" if profile.scorer_name else "tokenizer only"
    streams = f"; {tests} random streams are tried" if tests > 1 else ""
    model = f" on {profile.model} ({size:,} tokens)" if profile.preset.is_keyed_on_tokens else ""
    message = f"{profile.generator}{model}, {scorer}{streams}"
    return Check("model", State.OK, message)


def where_code_goes(endpoint: Endpoint) -> str:
    plainly = ", unencrypted," * endpoint.url.lower().startswith("http:")
    return f"your code is sent{plainly} to {endpoint.url} to be scored. The key stays here"


def check_scoring(setup: Setup, analyser: Analyser) -> Iterator[Check]:
    devices: set[str | None] = set()
    analyser.warm_up(RequestContext(device=devices.add))
    names = ", ".join(sorted(filter(None, devices)))
    if setup.endpoint:
        yield Check("server", State.OK, where_code_goes(setup.endpoint))
    else:
        place = f"the scorer loads on {names}" if setup.has_scorer else "none needed"
        yield Check("device", State.OK, place)
    if isinstance(analyser, DaemonClient) and (status := daemon_status()):
        yield Check("daemon", State.OK, f"answers as process {status['pid']}")
    else:
        yield Check("daemon", State.NOTE, "not in use, so each run loads the model")


def check_hook() -> Check:
    try:
        repository = Repository(Path())
        top = Path(repository.run("rev-parse", "--show-toplevel"))
        script = _text(repository.hooks_folder() / "pre-commit")
    except ProvenanceError:
        return Check("hook", State.NOTE, "this is not a git working tree")
    if "provenance_hooks" in script or "provenance-hook" in script:
        return Check("hook", State.OK, "installed")
    if "id: provenance" not in _text(top / ".pre-commit-config.yaml"):
        return Check("hook", State.NOTE, "not installed; run `provenance-hook install`")
    if "pre-commit" in script:
        return Check("hook", State.OK, "installed through pre-commit")
    return Check("hook", State.NOTE, "configured but not installed; run `pre-commit install`")


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
