"""The doctor's checks of what the assistant wrote."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from provenance.analysis.watermark import Watermark
from provenance.errors import ProvenanceError, UnusableSourceError
from provenance.jobs.files import Files, read_file
from provenance.onboarding.assistant import Answers, Assistant
from provenance.onboarding.checks import WHEN_COLD, Check, State
from provenance.onboarding.clients import clients
from provenance.onboarding.diagnosis import LEVEL, Examiner, Match
from provenance.onboarding.profile_file import toml_lines
from provenance.remote.connection import RefusedError
from provenance.schemes.presets import COLD
from provenance.source.files import decode_source

_CHARACTERS_EXAMINED = 30_000
_TOKENS_A_LINE = 11
_FEWEST_TO_JUDGE = 500
_WARM = 0.8


def read_samples(paths: Sequence[str]) -> str:
    """Named files may be any text, such as a chat's answer. Folders give their Python files."""
    files = Files(paths).paths
    if not files:
        raise ProvenanceError("those folders hold no Python files. Name the samples.")
    texts = []
    for path in files:
        try:
            texts.append(decode_source(read_file(path)).strip())
        except UnusableSourceError as error:
            raise ProvenanceError(f"{path}: {error}") from error
    return "\n\n".join(texts)[:_CHARACTERS_EXAMINED]


@dataclass
class SampleChecks:
    examiner: Examiner
    watermarks: list[tuple[Watermark, str]]
    """Each with its key as written."""
    temperature: float | None
    proven: set[str] = field(default_factory=set)
    """The names of the watermarks that have been found."""

    def of_text(self, name: str, text: str) -> Check:
        return self._found(name, text) or self._missed(name, text)

    def of_endpoint(self, assistant: Assistant, temperature: float) -> Iterator[Check]:
        refusals = []
        for name, ask in assistant.ways.items():
            try:
                yield self._of_way(name, ask, temperature)
            except RefusedError as error:
                refusals.append(error)
                yield Check(name, State.FAILED, f"not tested, as {error}")
        if len(refusals) == len(assistant.ways):
            raise ProvenanceError(f"the endpoint gave no code, as {refusals[0]}.")

    def _of_way(self, name: str, ask: Callable[[float], Answers], temperature: float) -> Check:
        answers = ask(temperature)
        if found := self._found(name, answers.code):
            return found
        missed = f"Code from {clients(name)} will be missed."
        if answers.escaped and self._found(name, answers.escaped):
            message = "the mark is on the call's JSON text, and too little survives in the code"
            return Check(name, State.FAILED, f"{message}. {missed}")
        if temperature < _WARM:
            warmer = ask(_WARM)
            if self._found(name, warmer.escaped or warmer.code):
                message = (
                    f"the temperature ({temperature:g}) is too low to leave a mark; {_WARM} leaves "
                    f"one. Code from {clients(name, only_cold=True)} will be missed. {WHEN_COLD}"
                )
                return Check(name, State.FAILED, message)
            answers = warmer
        check = self._missed(name, answers.escaped or answers.code, may_be_cold=False)
        return check._replace(message=f"{check.message} {missed}")

    def _found(self, name: str, text: str) -> Check | None:
        evidence = self.examiner.evidence(text[:_CHARACTERS_EXAMINED])
        if evidence.p_value > LEVEL:
            return None
        self.proven.add(evidence.watermark)
        tokens = self.examiner.tokens_needed(evidence)
        message = (
            f"the mark of '{evidence.watermark}' is found (p = {evidence.p_value:.2g}, "
            f"{evidence.tokens:,} tokens). A function needs about {tokens:,} tokens "
            f"({round(tokens / _TOKENS_A_LINE):,} lines) for an even chance of a flag."
        )
        return Check(name, State.OK, message)

    def _missed(self, name: str, text: str, may_be_cold: bool = True) -> Check:
        for watermark, key in self.watermarks:
            if match := watermark.schemes and self.examiner.search(text, watermark, key):
                return Check(name, State.FAILED, _what_works(match, watermark, key))
        tokens = len(self.watermarks[0][0].tokenizer.encode(text).ids)
        has_tokenizer = any(mark.profile.preset.is_keyed_on_tokens for mark, _ in self.watermarks)
        was_searched = any(mark.schemes for mark, _ in self.watermarks)
        others = ", under this or any other preset" * was_searched
        message = f"no mark is found in {tokens:,} tokens{others}. "
        fades = not all(mark.profile.preset.bias_before_temperature for mark, _ in self.watermarks)
        if may_be_cold and fades and self.temperature is not None and self.temperature <= COLD:
            message += f"Temperature {self.temperature:g} is too low to leave a mark. {WHEN_COLD}"
            return Check(name, State.FAILED, message)
        if tokens < _FEWEST_TO_JUDGE:
            message += "That is too few to tell: give 1,000 or more. "
        tokenizer = ", that `model` has its tokenizer," * has_tokenizer
        message += (
            f"Check that the key is the assistant's{tokenizer} and that the server has the "
            "watermark switched on."
        )
        if may_be_cold and fades:
            message += " A temperature of about 0.3 or less is also too low to leave a mark."
        return Check(name, State.FAILED, message)


def _what_works(match: Match, watermark: Watermark, key: str) -> str:
    changes = match.alternative.changes_from(watermark.profile)
    steps = [
        f"set {line}" for line in toml_lines({n: v for n, v in changes.items() if v is not None})
    ]
    steps += [f"remove {name}" for name, value in changes.items() if value is None]
    if match.alternative.key != key:
        steps.append("give the server your key, as it is using its public default")
    return (
        f"no mark is found with this profile, but one is with other settings "
        f"(p = {match.p_value:.2g}). For '{watermark.profile.name}', {'; '.join(steps)}."
    )
