"""Real VS Code with the packaged extension: code-server, driven in Chromium."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from support import PICTURES, run, write

VSIX = Path(__file__).parents[1] / "vscode-extension" / "provenance.vsix"
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.ignoreRecommendations": True,
    "extensions.autoCheckUpdates": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "window.autoDetectColorScheme": True,
    "workbench.preferredDarkColorTheme": "Dark Modern",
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
            kind = "folder" if Path(project).is_dir() else "workspace"
            page.goto("http://{}:{}/?{}={}".format(*address, kind, Path(project).absolute()))
            try:
                yield page, expect
            except Exception:
                page.screenshot(path="failure.png")
                raise
    finally:
        for process in (*server.children(recursive=True), server):
            with suppress(psutil.NoSuchProcess):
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


def keep_pictures(page, name):
    for scheme in ("dark", "light") if PICTURES else ():
        page.emulate_media(color_scheme=scheme)
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(PICTURES, f"{name}-{scheme}.png"), animations="disabled")
