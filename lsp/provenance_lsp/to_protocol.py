"""From findings to protocol types. Columns are converted here and nowhere else."""

import re
from collections.abc import Iterator
from typing import Any

from lsprotocol import types
from pygls.workspace import PositionCodec

from provenance.evidence import Evidence
from provenance.findings import Finding, Pool, Verdict
from provenance.reports.heat import fragments
from provenance.reports.wording import headline, pool_headline
from provenance.source.ignores import COMMENT
from provenance.source.spans import Span
from provenance_lsp.documents import Document

TOGGLE_HEAT_MAP = "provenance.toggleHeatMap"
_HIDE = "Hide watermark evidence (blue is for the mark, orange against)"
_MOST_RELATED = 20
_SEVERITIES = {
    Verdict.WATERMARKED: types.DiagnosticSeverity.Information,
    Verdict.POSSIBLE: types.DiagnosticSeverity.Hint,
}


class Converter:
    def __init__(self, document: Document, codec: PositionCodec) -> None:
        self._document = document
        self._lines = document.snapshot.lines
        self._codec = codec

    def flags(self) -> list[tuple[Span, Finding]]:
        return [(span, found) for span, found in self._document.results if found.verdict.is_flag]

    def name_range(self, span: Span) -> types.Range:
        """For code outside functions, its first line."""
        first_line = span.text.partition("\n")[0]
        return self._range(
            span.start_line,
            span.column,
            span.own_name if span.is_function else first_line,
        )

    def diagnostic(self, span: Span, found: Finding) -> types.Diagnostic:
        return types.Diagnostic(
            self.name_range(span),
            headline(found),
            severity=_SEVERITIES[found.verdict],
            code=found.verdict.value,
            source="provenance",
            data=_figures(found.evidence) | {"marked_lines": found.marked_lines},
        )

    def pool_diagnostic(self, pool: Pool) -> types.Diagnostic:
        """On the first line, since it is a claim about no function in particular."""
        uri, members = self._document.uri, [member.place for member in pool.members]
        names = [self._range(place.start_line, place.column - 1, "") for place in members]
        return types.Diagnostic(
            self._range(1, 0, self._lines[0].removeprefix("\ufeff")),
            pool_headline(pool),
            severity=_SEVERITIES[pool.verdict],
            code=f"{pool.verdict}-file",
            source="provenance",
            related_information=[
                types.DiagnosticRelatedInformation(types.Location(uri, name), place.name)
                for place, name in zip(members[:_MOST_RELATED], names, strict=False)
            ],
            data=_figures(pool.evidence),
        )

    def code_lens(self, span: Span) -> types.CodeLens:
        line = span.start_line - 1
        title = _HIDE if self._document.heat_map_line == line else "Show watermark evidence"
        arguments = [self._document.uri, line]
        command = types.Command(title, TOGGLE_HEAT_MAP, arguments=arguments)
        return types.CodeLens(self.name_range(span), command)

    def ignore_action(self, span: Span, found: Finding) -> types.CodeAction:
        row = span.start_line - 1
        line = self._lines[row].removeprefix("\ufeff")
        start = self._range(span.start_line, 0, "")
        line_end = re.search(r"\r\n|\r|\n", self._document.text)
        comment = f"{line[: len(line) - len(line.lstrip())]}{COMMENT} reviewed"
        edit = types.TextEdit(start, comment + (line_end[0] if line_end else "\n"))
        return types.CodeAction(
            f"Ignore with `{COMMENT}`",
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[self.diagnostic(span, found)],
            edit=types.WorkspaceEdit(changes={self._document.uri: [edit]}),
        )

    def heat_map(self, span: Span, evidence: Evidence) -> Iterator[dict[str, Any]]:
        line, column = span.start_line, len(span.excerpt.indentation)
        for fragment in fragments(span.text, span.start_line, evidence):
            for index, part in enumerate(fragment.text.split("\n")):
                if index:
                    line, column = line + 1, 0
                if part and fragment.level:
                    yield {"range": self._range(line, column, part), "level": fragment.level}
                column += len(part)

    def _range(self, line: int, column: int, text: str) -> types.Range:
        source = self._lines[line - 1]
        column += line == 1 and source.startswith("\ufeff")
        start = self._codec.client_num_units(source[:column])
        end = start + self._codec.client_num_units(text)
        return types.Range(types.Position(line - 1, start), types.Position(line - 1, end))


def _figures(evidence: Evidence) -> dict[str, Any]:
    return {"p_value": evidence.p_value, "tokens": evidence.tokens}
