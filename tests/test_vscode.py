"""The packaged extension in real VS Code: code-server, driven in Chromium.

Set PROVENANCE_SCREENSHOT to a path to keep the picture that the README shows.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

import psutil
import pytest
from support import MODEL, UNMARKED, GitRepository, run, write, write_profile

from provenance.config.keys import LONG_DEMO_KEY

pytestmark = pytest.mark.slow
VSIX = Path(__file__).parents[1] / "vscode-extension" / "provenance.vsix"
SCREENSHOT = os.environ.get("PROVENANCE_SCREENSHOT")
PASTED = (resources.files("provenance.demo") / "files" / "marked_restock.txt").read_text("utf-8")
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.ignoreRecommendations": True,
    "extensions.autoCheckUpdates": False,
    "files.autoSave": "off",
    "git.enabled": False,
}
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def vs_code(project, trusted=True, **settings):
    from playwright.sync_api import expect, sync_playwright

    assert VSIX.exists(), "build it first: npm --prefix vscode-extension run package"
    data = Path("code").absolute()
    write(data / "User" / "settings.json", json.dumps(SETTINGS | settings))
    folders = [f"--user-data-dir={data}", f"--extensions-dir={data / 'extensions'}"]
    offline = os.environ | {"EXTENSIONS_GALLERY": "{}", "XDG_DATA_HOME": str(data)}
    offline["VSCODE_CLI"] = "1"  # As if started from a shell, so it keeps our PATH.
    installed = run("code-server", *folders, "--install-extension", VSIX, env=offline)
    assert installed.returncode == 0, installed.stderr
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    flags = ["--auth=none", "--disable-telemetry", "--disable-update-check"]
    flags += ["--bind-addr={}:{}".format(*address), *["--disable-workspace-trust"] * trusted]
    server = psutil.Popen(["code-server", *folders, *flags], env=offline, stdout=subprocess.DEVNULL)
    try:
        wait_for_port(address)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
            )
            page = browser.new_page(
                viewport={"width": 1240, "height": 660},
                permissions=["clipboard-read", "clipboard-write"],
            )
            page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
            page.set_default_timeout(40_000)
            expect.set_options(timeout=40_000)
            page.goto("http://{}:{}/?folder={}".format(*address, Path(project).absolute()))
            try:
                yield page, expect
            except Exception:
                page.screenshot(path="failure.png")
                raise
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()
        server.wait()


def wait_for_port(address):
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(address) == 0:
                return
        time.sleep(0.1)
    pytest.fail("code-server did not start")


def open_file(page, name):
    page.get_by_role("treeitem", name=name).first.dblclick()
    page.locator(".editor-instance .view-lines").click()


def command(page, title):
    page.keyboard.press("F1")
    page.keyboard.type(title)
    page.locator(".quick-input-list .monaco-list-row", has_text=title).first.click()


def paste_over_all(page, text):
    page.locator(".editor-instance .view-lines").click()
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+A")
    page.keyboard.press("Control+V")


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
        assert page.locator(".view-overlays [class*=TextEditorDecorationType]").count() > 20

        repo.stage({"stock.py": PASTED})
        assert "1 watermarked" in run("provenance-hook", "--timeout=60", cwd="shop").stdout
        expect(page.get_by_text("Provenance's commit hook: 1 flagged.").first).to_be_visible()
        command(page, "Notifications: Clear All Notifications")
        command(page, "Explorer: Focus on Provenance View")
        expect(page.get_by_role("treeitem", name="Last commit hook: 1 flagged")).to_be_visible()
        expect(page.get_by_role("treeitem", name="restock_report carries")).to_have_count(1)
        page.locator(".editor-instance").get_by_text("restock_report").hover()
        expect(page.get_by_text("Unmarked code matches a key this well")).to_be_visible()
        if SCREENSHOT:
            page.screenshot(path=SCREENSHOT, animations="disabled")

        page.keyboard.press("Escape")
        paste_over_all(page, UNMARKED)
        expect(squiggles).to_have_count(0)
        expect(page.get_by_role("treeitem", name="restock_report carries")).to_have_count(0)

        command(page, "Provenance: Restart Server")
        page.locator("[id='status.languageStatus']").click()
        expect(page.get_by_text("Provenance: ready").first).to_be_visible()
        page.keyboard.press("Escape")
        command(page, "Provenance: Check Workspace")
        expect(page.get_by_text("Examined 2 functions in 2 files: 1 watermarked")).to_be_visible()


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
