"""The settings, key and model that apply in a folder, or what stands in their way."""

import functools
import json
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from provenance.analysis.setup import Setup
from provenance.config.keys import NoKeyError, WrongKeyError, key_file
from provenance.config.lookup import Configs
from provenance.config.settings import NoProfileError, Settings
from provenance.daemon.client import choose_analyser
from provenance.errors import describe
from provenance.evidence import Analyser
from provenance.models.files import NoModelError
from provenance_lsp.threads import in_thread

_MEASURERS_KEPT = 4
_STATES: dict[type, str] = {NoKeyError: "no-key", WrongKeyError: "no-key", NoModelError: "no-model"}


@dataclass(frozen=True)
class Status:
    state: str
    detail: str = ""
    watermarks: tuple[str, ...] = ()
    config: str = ""
    """The file that is at fault, if one is."""

    @property
    def is_problem(self) -> bool:
        return self.state in ("no-key", "no-model", "error")


@dataclass(frozen=True)
class Project:
    status: Status
    setup: Setup | None = None

    def with_state(self, state: str, detail: str) -> Status:
        return replace(self.status, state=state, detail=detail)


class Projects:
    """None stands for no folder at all."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._known: dict[Path | None, tuple[list[object], Project]] = {}
        self._analyser = functools.lru_cache(_MEASURERS_KEPT)(self._new_analyser)

    def _get(self, folder: Path | None, download: bool) -> Project:
        """Looked up afresh whenever a config or key file has changed."""
        stamps = self.stamps(folder)
        known_stamps, project = self._known.get(folder, (None, None))
        if not project or download or stamps != known_stamps or project.status.state == "no-model":
            project = self._find(folder, download)
            self._known[folder] = stamps, project
        return project

    async def current(self, folder: Path | None, download: bool = False) -> Project:
        return await in_thread(lambda _: self._get(folder, download))

    def forget(self) -> None:
        self._known.clear()

    def configs(self) -> Configs:
        """The server's own folder means nothing."""
        return Configs(self._arguments.config, start=None)

    def analyser_for(self, settings: Settings) -> Analyser:
        return self.analyser(self._setup(settings))

    def _setup(self, settings: Settings, download: bool = False) -> Setup:
        device, endpoint = self._arguments.device, self._arguments.scorer_endpoint
        return Setup.find(settings, device, download, scorer_endpoint=endpoint)

    def analyser(self, setup: Setup) -> Analyser:
        return self._analyser(json.dumps(setup.as_json()))

    def _new_analyser(self, setup: str) -> Analyser:
        return choose_analyser(Setup.from_json(json.loads(setup)), self._arguments.no_daemon)

    def stamps(self, folder: Path | None) -> list[object]:
        configs = self.configs().candidates(folder)
        stamps: list[object] = []
        for path in (*configs, *key_file("any").parent.glob("*")):
            with suppress(OSError):
                status = path.stat()
                stamps.append((path, status.st_ctime_ns, status.st_mtime_ns, status.st_size))
        return stamps

    def _find(self, folder: Path | None, download: bool) -> Project:
        names: tuple[str, ...] = ()
        try:
            settings = self.configs().required(folder)
            names = tuple(profile.name for profile in settings.profiles)
            setup = self._setup(settings, download)
        except NoProfileError:
            return Project(Status("no-profile", "no watermark profile applies here"))
        except Exception as error:
            state = _STATES.get(type(error), "error")
            named = (str(it) for it in self.configs().candidates(folder) if str(it) in str(error))
            return Project(Status(state, describe(error), names, next(named, "")))
        return Project(Status("ready", "", names), setup)
