"""The page, in a real Chromium and a real Firefox.

Set PROVENANCE_PICTURES to a folder to keep a picture of each screen.
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import MARKED, OTHER_MARKED, UNMARKED, comments, faint_functions, function, write

from provenance.evidence import Evidence
from provenance.findings import Finding, Report, Verdict
from provenance.reports.html import report_page
from provenance.source.files import text_spans
from provenance.source.units import make_unit

pytestmark = pytest.mark.slow
TRAP = "</script><!--<img src=x onerror=document.title=1>$data"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
        else:
            program = shutil.which("firefox-esr") or shutil.which("firefox")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)


@pytest.fixture
def page(browser):
    problems, opened = [], browser.new_page()
    opened.on("pageerror", lambda error: problems.append(error))
    opened.on("console", lambda message: problems.append(message.text))
    opened.on("request", lambda it: "report.html" in it.url or problems.append(it.url))
    yield opened
    opened.close()
    assert problems == []


@pytest.fixture
def history(page, repo, cli):
    """A flag in January, two in March, and in April a request whose commits are each too faint."""
    repo.commit({"shop/tax.py": UNMARKED, "dev_setup.py": OTHER_MARKED}, "--date=2024-01-05T12:00Z")
    long = function("long", comments(30, 7, marked=0) + comments(10, 8))
    repo.commit({"setup.py": MARKED, "tools/b.py": long}, "--date=2024-03-05T12:00Z")
    repo.git("switch", "--create", "work")
    for number, faint in enumerate(faint_functions(8)):
        repo.commit({f"shop/faint/{number}.py": faint}, "--date=2024-04-05T12:00Z")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "work", "--message=Merge pull request #42 from x/y\n\nAdd carts")
    repo.commit(
        {"dev_setup.py": None, "setup.py": None, "shop/setup.py": MARKED.replace("apply_", "new_")}
    )
    cli("scan", "--format=html", "--output=report.html", "--all")
    show(page)


def show(page):
    page.goto(Path("report.html").absolute().as_uri())


def names(page):
    return page.locator("tbody button")


def entry(page, name):
    return page.locator(f".entry[data-name='{name}']")


def keep_picture(page, name):
    if folder := os.environ.get("PROVENANCE_PICTURES"):
        kind = page.context.browser.browser_type.name
        page.screenshot(path=Path(folder, f"{name}-{kind}.png"), full_page=True)


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").startswith(text):
            return
    pytest.fail(f"the keyboard does not reach {text}")


def test_the_first_screen_says_what_was_scanned_and_what_it_means(page, history, repo):
    assert "Tester" not in Path("report.html").read_text()
    tip = repo.git("rev-parse", "HEAD")[:10]
    for text in (f"HEAD, up to commit {tip}", "12 commits (dated 2024-01-05", "does not say who"):
        expect(page.get_by_text(text).first).to_be_in_viewport()
    expect(page.locator("#shareInWords")).to_contain_text("lines added")
    expect(page.locator("#chart .link")).to_have_text(["2024-01", "2024-03", "2024-04"])


def test_a_reviewer_gets_through_it_by_keyboard(page, history):
    tab_to(page, "tools/")
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(["long"])
    tab_to(page, "long")
    page.keyboard.press("Enter")
    expect(page.locator("pre > span")).to_have_count(42)
    assert 8 <= page.locator("pre > .marked").count() <= 14
    expect(page.locator("pre [data-level]")).to_have_count(0)


def test_a_request_is_one_finding_whose_code_can_be_read(page, history):
    page.get_by_label("Verdict").select_option("watermarked")
    page.get_by_label("Filter", exact=True).fill("faint_0_5 ")
    expect(names(page)).to_have_text(["8 functions together"])
    expect(page.locator("tbody")).to_contain_text('"Add carts", request #42')
    names(page).click()
    expect(page.locator("pre")).to_have_count(8)
    expect(page.locator("pre").nth(5)).to_contain_text("def faint_0_5(items):")


def test_the_chart_and_the_map_narrow_the_list(page, history):
    page.get_by_label("Verdict").select_option("not-detected")
    entry(page, "2024-03").click()
    expect(names(page)).to_have_text(["new_discount", "long"])
    page.get_by_role("button", name="Inside shop/", exact=True).click()
    entry(page, "shop/setup.py").click()
    expect(names(page)).to_have_text(["new_discount"])
    expect(names(page)).to_be_in_viewport()
    names(page).click()
    expect(page.locator(".detail")).to_contain_text("apply_discount at setup.py, line 1")
    page.get_by_role("button", name="Stop filtering by 2024-03").click()
    entry(page, "(deleted)").click()
    expect(page.locator("tbody [data-label=Place]")).to_have_text(["dev_setup.py (deleted)"])


def test_the_view_survives_sorting_a_reload_and_back(page, history):
    everything = names(page).all_text_contents()
    entry(page, "2024-01").click()
    page.get_by_role("button", name="add_tax").click()
    page.get_by_role("button", name="Function", exact=True).click()
    page.get_by_label("Filter", exact=True).press_sequentially("tax")
    for _ in range(2):
        expect(names(page)).to_have_text(["add_tax"])
        expect(page.locator(".detail")).to_contain_text("No mark was found.")
        expect(page.get_by_label("Filter", exact=True)).to_have_value("tax")
        page.reload()
    page.evaluate("history.back()")
    expect(names(page)).to_have_text(["add_tax", "restock_report"])
    expect(page.get_by_label("Filter", exact=True)).to_have_value("")
    page.evaluate("history.go(-2)")
    expect(names(page)).to_have_text(everything)


@pytest.mark.parametrize("width", [390, 1100])
def test_it_is_readable_on_a_phone_and_a_desk(page, history, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.get_by_role("button", name="new_discount").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert max(names(page).evaluate_all("all => all.map(it => it.offsetHeight)")) < 30
    sizes = page.locator("main *").evaluate_all(
        "all => all.map(it => getComputedStyle(it).fontSize)"
    )
    assert min(float(size.removesuffix("px")) for size in sizes) >= 12
    keep_picture(page, f"report-{width}")
    if page.context.browser.browser_type.name == "chromium":
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
        keep_picture(page, f"report-{width}-dark")


def test_an_empty_report_has_no_empty_parts_and_a_failure_is_in_view(page, repo, cli):
    repo.commit({"a.py": ""})
    write("list.txt", ".\nmissing")
    cli("scan", "--repos=list.txt", "--format=html", "--output=report.html")
    show(page)
    expect(page.get_by_role("alert")).to_contain_text("missing")
    expect(page.get_by_text("Nothing was flagged.")).to_be_visible()
    expect(page.locator("#chart:visible, #map:visible, table:visible")).to_have_count(0)


def test_source_and_names_stay_text_and_tokens_are_coloured_on_request(page, profile, cli):
    write("<b onclick=x>.py", OTHER_MARKED.replace("return items", f"return '{TRAP} 👩\u200d💻'"))
    cli("check", "--format=html", "--output=report.html", "--token-colours")
    show(page)
    page.get_by_role("button", name="restock_report").click()
    expect(page.locator("pre")).to_contain_text(f"{TRAP} 👩\u200d💻")
    expect(page.locator("th")).to_have_text(["Verdict", "Function", "Place", "p-value", "Tokens"])
    expect(page.locator("tbody")).to_contain_text("<b onclick=x>.py")
    assert (page.title(), page.locator("img").count()) == ("Provenance report", 0)
    assert page.locator("[data-level]").count() > 40


def show_many(page, count, source):
    [span] = text_spans(source)
    unit = make_unit("", span)
    findings = [
        Finding(
            unit._replace(
                place=unit.place._replace(path=f"{n % 50}/{n % 2000}.py", name=f"name{n}")
            ),
            Evidence(1e-9 * (n + 1), 9, 20 + n, 0, "assistant"),
            Verdict.WATERMARKED,
            excerpt=span.excerpt,
        )
        for n in range(count)
    ]
    write("report.html", report_page(Report(findings, 0.001), show_all=False))
    show(page)


def test_ten_thousand_findings_sort_filter_and_page(page):
    show_many(page, 10_000, MARKED)
    page.get_by_role("button", name="Next").click()
    page.reload()
    expect(page.locator("#count")).to_have_text("101 to 200 of 10,000")
    for _ in range(2):
        page.get_by_role("button", name="Tokens").click()
    expect(page.locator("tbody tr").first).to_contain_text("name9999")
    page.get_by_label("Filter").fill("NAME123")
    expect(page.locator("#count")).to_have_text("1 to 11 of 11")


def test_print_has_every_row_and_every_line(page):
    show_many(page, 120, function("long", comments(50, 0) + f"    # {'wide ' * 60}\n"))
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    # Not every browser can be told to pretend that it is printing.
    page.evaluate("""for (const rule of document.styleSheets[0].cssRules)
        if (rule.media?.mediaText.startsWith("print")) rule.media.mediaText = "all";""")
    expect(page.locator("pre")).to_have_count(120)
    is_cut = "it => it.scrollHeight > it.clientHeight + 1 || it.scrollWidth > it.clientWidth + 1"
    assert not page.locator("pre").last.evaluate(is_cut)
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(page.locator("tbody tr")).to_have_count(100)
