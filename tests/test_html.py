"""The page, in a real Chromium with the network off."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import MARKED, OTHER_MARKED, UNMARKED, comments, faint_functions, function, write

from provenance.evidence import Evidence, Excerpt
from provenance.findings import Finding, Report, Verdict
from provenance.reports.html import report_page
from provenance.source.units import Place

pytestmark = pytest.mark.slow
TRAP = "</script><!--<img src=x onerror=document.title=1>$data"


@pytest.fixture
def page():
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        opened = browser.new_context(offline=True).new_page()
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("console", lambda message: problems.append(message.text))
        opened.on("request", lambda it: it.url.endswith("report.html") or problems.append(it.url))
        yield opened
        browser.close()
    assert problems == []


def show(page):
    page.goto(Path("report.html").absolute().as_uri())


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").startswith(text):
            return
    pytest.fail(f"the keyboard does not reach {text}")


def test_a_reviewer_gets_through_it_by_keyboard(page, repo, cli):
    repo.commit({"shop/tax.py": UNMARKED}, "--date=2024-01-05T00:00:00Z")
    long = function("long", comments(30, 7, marked=0) + comments(10, 8))
    commit = repo.commit({"shop/a.py": MARKED, "tools/b.py": long}, "--date=2024-03-05T00:00:00Z")
    repo.commit({"tools/faint.py": "\n".join(faint_functions(8))}, "--date=2024-04-05T00:00:00Z")
    cli("scan", "--format=html", "--output=report.html")
    assert "Tester" not in Path("report.html").read_text()
    show(page)
    expect(page.locator("#chart [role=listitem]")).to_have_count(4)
    expect(page.get_by_role("listitem", name="2024-01: 0% of 6 lines")).to_have_count(1)
    expect(page.locator("tbody")).to_contain_text("8 functions together")

    tab_to(page, "tools/")
    page.keyboard.press("Enter")
    expect(page.locator("#map button")).to_have_count(2)
    tab_to(page, "b.py")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody")).to_contain_text(commit[:10])
    tab_to(page, "long")
    page.keyboard.press("Enter")
    expect(page.locator("pre > span")).to_have_count(42)
    assert 8 <= page.locator("pre > .marked").count() <= 14
    expect(page.locator("[data-level]")).to_have_count(0)

    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


def test_source_and_names_stay_text_and_tokens_are_coloured_on_request(page, profile, cli):
    write("<b onclick=x>.py", OTHER_MARKED.replace("return items", f"return '{TRAP}'"))
    cli("check", "--format=html", "--output=report.html", "--token-colours")
    show(page)
    page.get_by_role("button", name="restock_report").click()
    expect(page.locator("pre")).to_contain_text(TRAP)
    expect(page.locator("tbody")).to_contain_text("<b onclick=x>.py")
    assert (page.title(), page.locator("img").count()) == ("Provenance report", 0)
    assert page.locator("[data-level]").count() > 40


def test_ten_thousand_findings_sort_filter_and_page(page):
    findings = [
        Finding(
            Place(f"part{n % 50}/file{n % 2000}.py", f"name{n}", True, 1, 10, 5, None),
            Evidence(1e-9 * (n + 1), 9, 20 + n, "assistant", 0),
            Verdict.WATERMARKED,
            marked_lines=(1, 10),
            excerpt=Excerpt("\n", MARKED.strip()),
        )
        for n in range(10_000)
    ]
    write("report.html", report_page(Report(findings, 0.001), show_all=False))
    show(page)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#count")).to_have_text("101 to 200 of 10,000")
    for _ in range(2):
        page.get_by_role("button", name="Tokens").click()
    expect(page.locator("tbody tr").first).to_contain_text("name9999")
    page.get_by_label("Filter").fill("NAME123")
    expect(page.locator("#count")).to_have_text("1 to 11 of 11")
