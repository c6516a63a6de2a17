import os
import time
from pathlib import Path

import pytest
from lsp_client import Client, uri
from support import (
    KEY,
    MARKED,
    OTHER_MARKED,
    UNMARKED,
    faint_functions,
    in_class,
    run,
    write,
    write_profile,
)

from provenance.config.folders import cache_folder, config_folder
from provenance.config.keys import key_file

pytestmark = pytest.mark.usefixtures("daemon")
NOISY_TORCH = """import sys
sys.addaudithook(lambda e, a: e == "import" and a[0] == "torch" and print("noise", flush=True))
"""


@pytest.fixture
def editor(profile):
    with Client() as client:
        yield client


def at(line, start, end=None):
    position = {"line": line, "character": start}
    return position if end is None else {"start": position, "end": at(line, end)}


def test_a_diagnostic_comes_and_goes_with_its_function(editor):
    assert editor.capabilities["textDocumentSync"]["change"] == 1  # full
    editor.open("a.py", UNMARKED)
    assert editor.diagnostics("a.py") == []
    editor.change("a.py", f"{UNMARKED}\n{MARKED}")
    [found] = editor.diagnostics("a.py")
    assert found["range"] == at(7, 4, 18)
    assert (found["severity"], found["code"], found["source"]) == (3, "watermarked", "provenance")
    assert found["message"].startswith("apply_discount carries the watermark 'assistant' (p = ")
    editor.change("a.py", UNMARKED)
    assert editor.diagnostics("a.py") == []
    editor.change("a.py", MARKED)
    editor.diagnostics("a.py", 1)
    editor.notify("textDocument/didClose", textDocument={"uri": uri("a.py")})
    assert editor.wait("textDocument/publishDiagnostics", lambda p: "version" not in p) == {
        "uri": uri("a.py"),
        "diagnostics": [],
    }


def test_faint_functions_give_the_file_a_diagnostic_of_its_own(editor):
    faint = faint_functions(8)
    editor.open("a.py", "\n".join(faint))
    [found] = editor.diagnostics("a.py", 1)
    assert (found["code"], len(found["relatedInformation"])) == ("watermarked-file", 8)
    editor.change("a.py", f"{faint[0]}\n{UNMARKED}")
    assert editor.diagnostics("a.py", 0) == []


def test_an_excluded_file_gets_no_diagnostics(profile):
    profile.write_text('exclude = ["made/"]\n' + profile.read_text())
    with Client() as editor:
        for name, count in (("made/a.py", 0), ("a.py", 1)):
            editor.open(name, MARKED)
            assert len(editor.diagnostics(name)) == count


def test_possible_is_a_hint(profile):
    profile.write_text("false-alarm-rate = 0.99\n" + profile.read_text())
    with Client() as editor:
        editor.open("a.py", UNMARKED)
        [found] = editor.diagnostics("a.py", 1)
        assert (found["severity"], found["code"]) == (4, "possible")


def test_outdated_versions_get_no_results(editor):
    editor.open("a.py", UNMARKED)
    editor.diagnostics("a.py")
    for number in range(20):
        editor.change("a.py", f"{MARKED}    x = {number}\n")
    editor.diagnostics("a.py", 1)
    assert editor.seen("textDocument/publishDiagnostics") == []


def test_the_edited_function_is_scored_first(editor):
    filler = "".join(UNMARKED.replace("500", str(number)) for number in range(40))
    editor.open("a.py", filler)
    editor.diagnostics("a.py")
    editor.change("a.py", filler + MARKED + filler.replace("1000", "999") + OTHER_MARKED)
    assert [found["message"].split()[0] for found in editor.diagnostics("a.py")] == [
        "apply_discount"
    ]
    editor.diagnostics("a.py", 2)


@pytest.mark.parametrize(("encoding", "width"), [(None, 3), ("utf-8", 5), ("utf-32", 2)])
def test_positions_follow_the_negotiated_encoding_and_the_editors_lines(profile, encoding, width):
    with Client(capabilities=encoding and {"general": {"positionEncodings": [encoding]}}) as editor:
        text = "x = '\u2028🙂'\n\f\n" + MARKED.replace("apply_discount", "a𠀀")
        editor.open("a.py", text.replace("\n", "\r\n"))
        assert editor.diagnostics("a.py", 1)[0]["range"] == at(2, 4, 4 + width)


def test_hover(editor):
    editor.open("a.py", f"{UNMARKED}\n{MARKED}")
    editor.diagnostics("a.py", 1)

    def hover(line, column):
        reply = editor.ask("hover", "a.py", position=at(line, column))
        return reply and reply["contents"]["value"]

    assert hover(7, 6).startswith("**Watermarked** by `assistant`.\n\nUnmarked code matches a key")
    assert "says nothing about who wrote" in hover(0, 6)
    assert hover(8, 6) is hover(7, 0) is None


def test_the_code_lens_toggles_a_heat_map(editor):
    text = in_class(MARKED.replace("(items)", "(𠀀)"))
    editor.open("a.py", text)
    editor.diagnostics("a.py", 1)

    def click():
        [lens] = editor.ask("codeLens", "a.py")
        editor.execute(lens["command"]["command"], *lens["command"]["arguments"])
        return lens["command"]["title"], editor.wait("provenance/heatMap")["tokens"]

    title, tokens = click()
    assert title == "Show watermark evidence"
    on_a_comment = [token for token in tokens if token["range"]["start"]["line"] == 2]
    last_word = " " + text.split("\n")[2].split()[-1]
    length = len(text.split("\n")[2])
    assert on_a_comment[-1] == {"range": at(2, length - len(last_word), length), "level": "for"}
    assert click() == ("Hide watermark evidence (blue is for the mark, orange against)", [])


def test_the_code_action_adds_a_comment_that_every_interface_honours(editor, repo, report):
    text = in_class("@decorated\n" + MARKED).replace("\n", "\r\n")
    repo.commit({"a.py": text})
    editor.open("a.py", text)
    [found] = editor.diagnostics("a.py", 1)
    [action] = editor.ask("codeAction", "a.py", range=found["range"], context={"diagnostics": []})
    [edit] = action["edit"]["changes"][uri("a.py")]
    assert edit == {"range": at(2, 0, 0), "newText": "    # provenance: ignore reviewed\r\n"}

    lines = text.splitlines(keepends=True)
    text = "".join([*lines[:2], edit["newText"], *lines[2:], "        x = 1\r\n"])
    editor.change("a.py", text)
    editor.diagnostics("a.py", 0)
    repo.stage({"a.py": text})
    assert run("provenance-hook", "--block").returncode == 0
    repo.commit({})
    for command in ("check", "scan"):
        summary = report(command)["summary"]
        assert (summary["watermarked"], summary["ignored"][0]["reason"]) == (0, "reviewed")


def test_a_missing_key_gives_one_message_and_recovers_once_set(profile, monkeypatch):
    monkeypatch.delenv("PROVENANCE_KEY")
    with Client() as editor:
        editor.open("a.py", MARKED)
        editor.open("b.py", MARKED)
        editor.change("a.py", MARKED + "\n")
        assert "no key" in editor.wait("window/showMessage")["message"]
        assert run("provenance-lsp", "--set-key", "assistant", input="\n").returncode == 2
        assert run("provenance-lsp", "--set-key", "../x", input=str(KEY)).returncode == 2
        assert run("provenance-lsp", "--set-key", "assistant", input=str(KEY)).returncode == 0
        assert key_file("assistant").stat().st_mode & 0o777 == 0o600
        editor.diagnostics("a.py", 1)
        editor.diagnostics("b.py", 1)
        assert editor.seen("window/showMessage") == []


def test_a_bad_config_clears_results_and_recovers_once_mended(editor):
    editor.open("a.py", MARKED)
    editor.diagnostics("a.py", 1)
    write_profile(".", gama=0.5)
    assert "Did you mean 'gamma'?" in editor.wait("window/showMessage")["message"]
    editor.diagnostics("a.py", 0)
    write_profile(".", name="mended")
    assert "'mended'" in editor.diagnostics("a.py", 1)[0]["message"]


def test_a_file_past_the_limit_is_not_passed_over_in_silence(editor):
    editor.open("a.py", "#" * 3_000_000)
    assert "a.py is skipped: larger" in editor.wait("window/showMessage")["message"]


def test_a_workspace_without_a_profile_stays_quiet_and_loads_nothing():
    with Client() as editor:
        editor.open("a.py", MARKED)
        time.sleep(1.5)
        assert editor.ask("codeLens", "a.py") == []
        assert editor.messages == []
    assert not cache_folder().exists()


def test_folders_untitled_buffers_and_notebook_cells_find_their_profiles():
    for name in ("one", "two"):
        Path(name).mkdir()
        write_profile(name, name=name)
    cell = f"vscode-notebook-cell:{Path('two/book.ipynb').absolute()}#W0sZmlsZQ%3D%3D"
    with Client(["one", "two"]) as editor:
        for name, expected in {
            "two/a.py": "two",
            "untitled:Untitled-1": "one",
            cell: "two",
        }.items():
            editor.open(name, MARKED)
            assert f"'{expected}'" in editor.diagnostics(name, 1)[0]["message"]


def test_with_no_folder_the_users_profile_applies():
    config_folder().mkdir(parents=True)
    write_profile(config_folder())
    with Client([]) as editor:
        editor.open("untitled:Untitled-1", MARKED)
        editor.diagnostics("untitled:Untitled-1", 1)


def test_checking_the_workspace_and_hearing_of_the_hook(repo, editor):
    repo.stage({"deep/a.py": f"{UNMARKED}\n{MARKED}"})
    result = editor.execute("provenance.findInWorkspace")
    [file] = result["files"]
    assert (file["uri"], file["findings"][0]["line"]) == (uri("deep/a.py"), 7)
    assert result["summary"].startswith("Examined 2 functions in 1 file: 1 watermarked")
    printed = run("provenance-hook", "--timeout=60").stdout
    heard = editor.wait("provenance/hookResult")
    assert (heard["text"], heard["flagged"], heard["complete"]) == (printed.strip(), 1, True)


@pytest.mark.slow
def test_loading_shows_progress_while_requests_are_answered(tiny_model):
    write_profile(".", scorer=str(tiny_model))
    write("site/sitecustomize.py", NOISY_TORCH)
    noisy = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    capabilities = {"window": {"workDoneProgress": True}}
    with Client(capabilities=capabilities, options=["--no-daemon"], env=noisy) as editor:
        editor.open("a.py", MARKED)
        assert editor.wait("$/progress")["value"]["title"] == "Provenance: loading the model"
        assert editor.ask("hover", "a.py", position=at(0, 6)) is None
        assert editor.wait("$/progress")["value"]["kind"] == "end"
        assert editor.wait("provenance/status", lambda status: status["detail"] == "cpu")
        editor.diagnostics("a.py")


def test_a_missing_model_is_fetched_only_on_request(tmp_path):
    write_profile(".", scorer="HuggingFaceTB/SmolLM2-135M-Instruct")
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    with Client(capabilities={"window": {"workDoneProgress": True}}, env=offline) as editor:
        editor.open("a.py", MARKED)
        assert "not on this machine" in editor.wait("window/showMessage")["message"]
        assert editor.seen("$/progress") == []
        editor.execute("provenance.fetchModel")
        assert editor.wait("$/progress")["value"]["title"] == "Provenance: downloading the model"
        assert "could not be downloaded" in editor.wait("window/showMessage")["message"]
