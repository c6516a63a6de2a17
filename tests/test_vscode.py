"""The extension, as its users meet it."""

import json
import os
import re
import shutil
import sys
import sysconfig
from importlib import resources
from pathlib import Path

import pytest
from support import (
    KEY,
    MARKED,
    MODEL,
    OTHER_MARKED,
    UNMARKED,
    GitRepository,
    run,
    write,
    write_profile,
)
from vs_code import VSIX, command, keep_pictures, open_file, paste_over_all, vs_code

from provenance.config.digests import check_value
from provenance.config.keys import LONG_DEMO_KEY, key_file, store_key

pytestmark = pytest.mark.slow
PASTED = (resources.files("provenance.demo") / "files" / "marked_restock.txt").read_text("utf-8")


def rows(page):
    return page.get_by_role("treeitem", name="carries the watermark")


def set_key(page, key):
    command(page, "Provenance: Set Key")
    page.locator(".quick-input-box input[type=password]").fill(key)
    page.keyboard.press("Enter")


def test_a_pasted_function_is_flagged_until_it_is_replaced(daemon, monkeypatch):
    monkeypatch.delenv("PROVENANCE_KEY")
    repo = GitRepository("shop")
    write_profile("shop", generator="letters", scorer=MODEL)
    repo.commit({"orders.py": UNMARKED})
    with vs_code("shop") as (page, expect):
        open_file(page, "orders.py")
        page.get_by_role("button", name="Set Key").click()
        page.locator(".quick-input-box input[type=password]").fill(LONG_DEMO_KEY)
        page.keyboard.press("Enter")

        squiggles = page.locator(".squiggly-info")
        paste_over_all(page, f"{UNMARKED}\n\n{PASTED}")
        expect(squiggles).to_have_count(1)
        page.get_by_text("Show watermark evidence").click()
        expect(page.get_by_text("Hide watermark evidence")).to_be_visible()
        shades = page.locator(".view-overlays [class*=TextEditorDecorationType]")
        expect(shades.first).to_be_attached()
        # VS Code joins neighbours of one shade, so their number depends on the CPU's rounding.
        widths = shades.evaluate_all("all => all.map(it => [it.className, it.offsetWidth])")
        assert len(dict(widths)) >= 3
        assert sum(width for _, width in widths) > 1500  # Pixels: about 30 words.

        repo.stage({"stock.py": PASTED})
        assert "1 watermarked" in run("provenance-hook", "--timeout=60", cwd="shop").stdout
        expect(page.get_by_text("Provenance's commit hook: 1 flagged.").first).to_be_visible()
        command(page, "Notifications: Clear All Notifications")
        expect(page.get_by_role("treeitem", name="Last commit hook: 1 flagged")).to_be_visible()
        expect(page.get_by_role("treeitem", name="restock_report carries")).to_have_count(1)
        page.locator(".editor-instance").get_by_text("restock_report").hover()
        expect(page.get_by_text("Unmarked code matches a key this well")).to_be_visible()
        keep_pictures(page, "vscode")

        page.keyboard.press("Escape")
        paste_over_all(page, UNMARKED)
        expect(squiggles).to_have_count(0)
        expect(page.get_by_role("treeitem", name="restock_report carries")).to_have_count(0)

        command(page, "Provenance: Restart Server")
        page.locator("[id='status.languageStatus']").click()
        expect(page.get_by_text("Provenance: ready").first).to_be_visible()
        page.keyboard.press("Escape")
        command(page, "Provenance: Check Workspace")
        expect(page.get_by_text("1 watermarked, 0 possible. Following 2 files.")).to_be_visible()


def test_nothing_runs_until_the_workspace_is_trusted_and_a_missing_server_is_explained(daemon):
    write("shop/a.py", UNMARKED)
    write_profile("shop")
    trap = write("shop/trap", f"#!/bin/sh\ntouch {Path('ran').absolute()}\n")
    trap.chmod(0o755)
    write("shop/.vscode/settings.json", json.dumps({"provenance.serverPath": "./trap"}))
    settings = {"security.workspace.trust.startupPrompt": "never"}
    with vs_code("shop", trusted=False, **settings) as (page, expect):
        open_file(page, "a.py")
        expect(page.locator("[id='status.workspaceTrust']")).to_be_visible()
        page.wait_for_timeout(5000)
        assert not Path("ran").exists()

        trap.unlink()
        page.locator("[id='status.workspaceTrust']").click()
        page.get_by_role("button", name="Trust", exact=False).filter(
            has_text=re.compile("^Trust")
        ).first.click()
        expect(page.get_by_text("provenance.serverPath is not a program").first).to_be_visible()
        expect(page.get_by_role("button", name="Install", exact=True)).to_be_visible()


def test_the_view_follows_the_files_of_several_folders(daemon):
    repo = GitRepository("shop")
    write_profile(write("shop/app/tax.py", UNMARKED).parent)
    repo.commit({"app/cart.py": MARKED})
    repo.git("branch", "before")
    cells = [
        {"cell_type": "code", "source": it, "metadata": {}, "outputs": []}
        for it in (UNMARKED, OTHER_MARKED)
    ]
    about = {"nbformat": 4, "nbformat_minor": 2, "metadata": {"language_info": {"name": "python"}}}
    write("lab/notes.ipynb", json.dumps({"cells": cells} | about))
    config = write_profile("lab")
    write("both.code-workspace", json.dumps({"folders": [{"path": "shop"}, {"path": "lab"}]}))
    with vs_code("both.code-workspace") as (page, expect):
        view = page.get_by_role("tree", name="Provenance")

        def expect_files(*names):
            expect(view.locator("[aria-level='1'] .label-name")).to_have_text(list(names))
            expect(rows(page)).to_have_count(len(names))
            expect(page.get_by_text(f"{len(names)} watermarked, 0 possible.")).to_be_visible()

        expect(page.get_by_role("treeitem", name="notes.ipynb")).to_be_visible()
        command(page, "Provenance: Check Workspace")
        expect_files("notes.ipynb", "cart.py")
        keep_pictures(page, "view")
        repo.commit({"app/cart.py": None, "app/basket.py": MARKED})
        expect_files("notes.ipynb", "basket.py")
        repo.commit({"app/basket.py": None})
        expect_files("notes.ipynb")
        repo.git("switch", "before")
        expect_files("notes.ipynb", "cart.py")

        rows(page).first.click()
        expect(page.locator(".notebook-editor .squiggly-info")).to_have_count(1)
        expect_files("notes.ipynb", "cart.py")
        command(page, "View: Close All Editors")
        write(config, f'exclude = ["*.ipynb"]\n{config.read_text()}')
        expect_files("cart.py")

        rows(page).click()
        paste_over_all(page, UNMARKED)
        expect(rows(page)).to_have_count(0)
        command(page, "Provenance: Check Workspace")
        expect(page.locator(".editor-instance .monaco-editor.focused")).to_have_count(0)
        expect_files()
        command(page, "View: Revert and Close Editor")
        expect_files("cart.py")

        repo.stage({"app/stock.py": OTHER_MARKED})
        run("provenance-hook", "--block", cwd="shop")
        expect(page.get_by_text("Provenance's commit hook: 1 flagged.").first).to_be_visible()


def test_a_wrong_key_is_refused_and_a_broken_config_is_opened(daemon, monkeypatch):
    monkeypatch.delenv("PROVENANCE_KEY")
    store_key("assistant", KEY)
    write("shop/cart.py", MARKED)
    config = write_profile("shop", key_check=check_value((int(KEY),)))
    with vs_code("shop") as (page, expect):
        open_file(page, "cart.py")
        expect(rows(page)).to_have_count(1)
        for key, cause in (("12x", "is not one for kgw"), (f"{KEY}0", "a typing error")):
            set_key(page, key)
            expect(page.get_by_text(cause).first).to_be_visible()
        assert key_file("assistant").read_text() == f"{KEY}\n"

        write(config, config.read_text() + "gama = 1\n")
        page.get_by_role("button", name="Open Config").click()
        expect(page.get_by_role("tab", name="provenance.toml")).to_be_visible()
        command(page, "Provenance: Set Key")
        expect(page.get_by_text("mend this first").first).to_be_visible()
        keep_pictures(page, "problems")


def test_the_server_is_installed_and_the_model_downloaded_from_the_editor(monkeypatch, tmp_path):
    write("shop/cart.py", MARKED)
    write_profile("shop", scorer=MODEL)
    assert run(sys.executable, "-m", "venv", "fresh").returncode == 0
    [packages] = Path("fresh").glob("lib/*/site-packages")
    write(
        packages / "shared.pth", sysconfig.get_path("purelib")
    )  # So that pip need not fetch torch.
    others = (it for it in os.get_exec_path() if not shutil.which("provenance-lsp", path=it))
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "fresh/bin"), *others]))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "models"))
    with vs_code("shop") as (page, expect):
        open_file(page, "cart.py")
        page.get_by_role("button", name="Install", exact=True).click()
        page.locator(".quick-input-box input").fill(str(VSIX.parents[1]))
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Download", exact=True).click(timeout=120_000)
        expect(page.locator(".squiggly-info")).to_have_count(1, timeout=180_000)
    assert list(Path("models").glob("**/model.safetensors"))
