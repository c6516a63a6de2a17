"""Running every detector on every sample, under each condition."""

import functools
import hashlib
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.setup import model_folders
from provenance.analysis.watermark import Watermark
from provenance.config.digests import slow_digest
from provenance.config.settings import DEFAULT_SCORER, Profile
from provenance.evaluation.asking import Question, ask
from provenance.evaluation.attacks import ATTACKS
from provenance.evaluation.detectors import Detectors
from provenance.evaluation.edits import EDITS
from provenance.evaluation.journal import Journal
from provenance.evaluation.results import OTHER_KEYS, PEOPLE, Comparison
from provenance.evaluation.samples import answers, marked_texts
from provenance.evaluation.tasks import Task
from provenance.evaluation.trials import Trial, Trials, edit_condition
from provenance.evidence import DEFAULT_REQUEST
from provenance.identity import code_digest
from provenance.jobs.progress import Stage
from provenance.models.files import Runtime
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.sampling import Sampling
from provenance.schemes.scheme import Marking, Prediction
from provenance.scoring.passage import Passage
from provenance.scoring.vocabulary import Vocabulary

if TYPE_CHECKING:
    from provenance.models.generation import Writer

_TRIALS_AT_ONCE = 96
_ATTACKERS_SAMPLING = Sampling(temperature=0.7)


@dataclass(frozen=True)
class Options:
    way: str
    """How the model is asked."""
    prompts: Sequence[str]
    edits: Sequence[str]
    most_tokens: int
    other_keys: int
    folder: Path
    device: str
    dtype: str
    download: bool
    attacker: str = DEFAULT_SCORER


class _Case(NamedTuple):
    condition: str
    is_marked: bool
    trial: Trial

    @property
    def name(self) -> str:
        seen = [(it.context, it.tokens) for it in (self.trial.theirs, *self.trial.ours.variants)]
        return hashlib.blake2b(
            json.dumps([self.is_marked, seen]).encode(), digest_size=12
        ).hexdigest()


class Experiment:
    def __init__(self, profile: Profile, key: str, options: Options, stage: Stage) -> None:
        self._profile, self._key, self._options, self._stage = profile, key, options, stage
        self._folders = model_folders(profile, options.download)
        self._scorers, self._writer = LocalScorers(), functools.cache(self._load_writer)

    def run(self, tasks: list[Task], temperature: float | None) -> list[Comparison]:
        options = self._options
        profile = (
            self._profile
            if temperature is None
            else replace(self._profile, temperature=temperature)
        )
        watermark = Watermark(profile, self._key, self._folders)
        writer = functools.partial(self._writer, profile.writer_name)
        questions = [ask(task, options.way, lambda turns: writer().chat(turns)) for task in tasks]
        writing = replace(
            watermark.profile, model=profile.writer_name, scorer=None, context_tokens=None
        )
        samples = self._journal(
            "samples",
            "task",
            watermark,
            asdict(writing),
            options.way,
            options.most_tokens,
            [q.prompt for q in questions],
        )
        texts = marked_texts(
            questions,
            watermark.marking,
            writer,
            samples,
            options.most_tokens,
            self._stage,
        )

        cases = list(self._cases(watermark, questions, texts))
        setup = asdict(watermark.profile), options.other_keys, options.dtype, code_digest()
        scores = self._journal("scores", "case", watermark, *setup)
        self._score(watermark, cases, scores)
        return _comparisons(watermark.marking.sampling.temperature, cases, scores)

    def _load_writer(self, name: str) -> "Writer":
        from provenance.models.files import find_model
        from provenance.models.generation import Writer

        files = find_model(name, weights=True, download=self._options.download)
        return Writer(files, self._options.device, self._options.dtype)

    def _journal(self, kind: str, field: str, watermark: Watermark, *inputs: object) -> Journal:
        """Named by all that its rows depend on, so that no other run takes them for its own."""
        name = slow_digest(inputs, watermark.key).hex()[:12]
        return Journal(self._options.folder / f"{kind}-{name}.jsonl", field)

    def _cases(
        self, watermark: Watermark, questions: list[Question], texts: list[str]
    ) -> Iterator[_Case]:
        trials = Trials(watermark.tokenizer, watermark.context_tokens)
        for question, text in zip(questions, texts, strict=True):
            for condition in self._options.prompts:
                for is_marked, own in ((True, text), (False, question.task.human)):
                    if own and (trial := trials.as_written(question, own, condition)):
                        yield _Case(condition, is_marked, trial)
        pairs = zip(questions, texts, strict=True)
        sources = [(it.task, trials.source(it, text)) for it, text in pairs if it.task.is_code]
        usable = [(task, source) for task, source in sources if source]
        for edit in self._options.edits:
            for (task, _), edited in zip(
                usable, self._edited(edit, usable, watermark), strict=True
            ):
                if trial := trials.in_file(task, edited):
                    yield _Case(edit_condition(edit), True, trial)

    def _edited(self, edit: str, usable: list[tuple[Task, str]], watermark: Watermark) -> list[str]:
        if edit in EDITS:
            with warnings.catch_warnings(action="ignore"):
                return [EDITS[edit](source, Random(task.name)) for task, source in usable]
        options = self._options
        attacker = functools.partial(self._writer, options.attacker)

        def complete(questions: Sequence[Question], most: int) -> list[str]:
            found = dict(answers(questions, Marking(_ATTACKERS_SAMPLING), attacker, most))
            return [found[number] for number in range(len(questions))]

        journal = self._journal(edit, "edit", watermark, options.attacker, options.dtype, usable)
        if edit not in journal.rows:
            with self._stage(f"Attacking: {edit}", 1):
                tasks, sources = [it for it, _ in usable], [it for _, it in usable]
                edited = ATTACKS[edit](sources, tasks, complete, lambda it: attacker().chat(it))
            journal.add({"edit": edit, "sources": edited})
        return list(journal.rows[edit]["sources"])

    def _score(self, watermark: Watermark, cases: list[_Case], journal: Journal) -> None:
        waiting = list(
            {case.name: case for case in cases if case.name not in journal.rows}.values()
        )
        detectors = self._detectors(watermark)
        with self._stage("Scoring", len(waiting)) as advance:
            for start in range(0, len(waiting), _TRIALS_AT_ONCE):
                some = waiting[start : start + _TRIALS_AT_ONCE]
                passages = [it for *_, trial in some for it in (trial.theirs, trial.ours)]
                predictions = self._predictions(watermark, detectors[0], passages)
                for case, theirs, ours in zip(
                    some, predictions[::2], predictions[1::2], strict=True
                ):
                    keyed = detectors if case.is_marked else detectors[:1]
                    by_key = [it.scores(case.trial, theirs, ours) for it in keyed]
                    journal.add({"case": case.name, "scores": by_key})
                    advance(1)

    def _detectors(self, watermark: Watermark) -> list[Detectors]:
        """The real key's, and then others that are the same in every run."""
        profile, vocabulary = watermark.profile, Vocabulary(watermark.tokenizer)
        key_format = KEY_FORMATS[profile.preset.key_format]
        keys = (key_format.public(number) for number in range(1, self._options.other_keys + 1))
        return [
            Detectors(it, vocabulary)
            for it in (watermark, *(Watermark(profile, key, self._folders) for key in keys))
        ]

    def _predictions(
        self, watermark: Watermark, detectors: Detectors, passages: list[Passage]
    ) -> list[Prediction | None]:
        """Every second passage is ours, and the rest are for published detectors."""
        if not watermark.scorer_files:
            return [None] * len(passages)
        options, published = self._options, detectors.published_candidates
        chosen = range(len(passages)) if published else range(1, len(passages), 2)
        texts = [(passages[at].context, passages[at].tokens) for at in chosen]
        scorer = self._scorers(watermark.scorer_files, Runtime(options.device, options.dtype))
        batches = scorer.predict(texts, published or detectors.candidates, DEFAULT_REQUEST)
        found = {chosen[index]: it for batch in batches for index, it in batch.items()}
        return [found.get(at) for at in range(len(passages))]


def _comparisons(temperature: float, cases: list[_Case], journal: Journal) -> list[Comparison]:
    found: dict[str, Comparison] = {}
    for case in cases:
        one = found.setdefault(case.condition, Comparison(temperature, case.condition))
        real, *others = journal.rows[case.name]["scores"]
        if case.is_marked:
            one.lengths.append(len(case.trial.theirs.tokens))
            one.marked.append(real)
            one.negatives[OTHER_KEYS] += others
        else:
            one.negatives[PEOPLE].append(real)
    return [one for one in found.values() if one.marked]
