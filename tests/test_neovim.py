import json
import re
from pathlib import Path

import pytest
from support import MARKED, run, write

DOCS = Path(__file__).parents[1] / "docs" / "editor.md"
SCRIPT = """
vim.cmd.edit("a.py")
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostic")
local found = vim.diagnostic.get(0)[1]
local client = vim.lsp.get_clients()[1]
local document = { textDocument = vim.lsp.util.make_text_document_params() }
client:exec_cmd(client:request_sync("textDocument/codeLens", document).result[1].command)
local heat = vim.api.nvim_get_namespaces().provenance
local function marks() return #vim.api.nvim_buf_get_extmarks(0, heat, 0, -1, {}) end
assert(vim.wait(60000, function() return marks() > 50 end), "no heat map")
vim.api.nvim_buf_set_lines(0, 0, -1, false, { "x = 1" })
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) + marks() == 0 end), "stale")
io.stdout:write(vim.json.encode({ found.code, found.lnum, found.col, found.end_col }))
"""


@pytest.mark.slow
def test_the_documented_lines_work_in_neovim(profile, daemon, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    write("a.py", MARKED)
    write("init.lua", re.search(r"```lua\n(.*?)```", DOCS.read_text("utf-8"), re.S)[1])
    write("script.lua", SCRIPT)
    result = run("nvim", "--headless", "-n", "-u", "init.lua", "-l", "script.lua", timeout=120)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == ["watermarked", 0, 4, 18]
