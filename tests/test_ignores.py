import pytest
from support import MARKED, write

from provenance.source.files import text_spans


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("# provenance: ignore vendored\ndef f(): pass", "vendored"),
        ("#provenance:ignore\n# More words.\n@wrap\ndef f(): pass", ""),
        ("def f(\n    a,\n):  # noqa  # provenance: ignore seen\n    pass", "seen"),
        ("# provenance: ignore far away\n\ndef f(): pass", None),
        ("def f(a='# provenance: ignore text'): pass", None),
        ("# provenance: ignored\ndef f(): pass", None),
        ("# provenance: ignore the other\ndef g(): pass\ndef f(): pass", None),
        ("# provenance: ignore table\nx = 1", "table"),
    ],
)
def test_where_the_comment_counts(source, reason):
    assert text_spans(source)[-1].ignore_reason == reason


def test_ignored_functions_are_counted_and_listed_with_all(cli, profile):
    write("a.py", f"# provenance: ignore reviewed\n{MARKED}")
    result = cli("check", "--all")
    assert result.stdout.startswith("a.py:2:5: ignored apply_discount (reviewed)\n")
    assert ("ignored 1 function" in result.stdout, result.returncode) == (True, 0)


def test_in_a_history_the_last_word_counts(repo, cli):
    ignored = f"# provenance: ignore reviewed\n{MARKED}"
    for content, status in ((MARKED, 1), (ignored, 0), (MARKED, 1), (ignored, 0), (None, 0)):
        repo.commit({"a.py": content})
        assert cli("scan").returncode == status
