"""The page, in Chromium and in Firefox."""

import base64
import io
from pathlib import Path

import pypdf
import pytest
from browser import Page, start
from selenium.webdriver import Keys
from support import MARKED, OTHER_MARKED, UNMARKED, comments, faint_functions, function, write

from provenance.evidence import Evidence
from provenance.findings import Finding, Report, Verdict
from provenance.reports.html import report_page
from provenance.source.files import text_spans
from provenance.source.units import make_unit

pytestmark = pytest.mark.slow
TRAP = "</script><!--<img src=x onerror=document.title=1>$data"
NAMES = "tbody button"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request):
    with start(request.param) as started:
        yield started


@pytest.fixture
def page(driver):
    errors = []
    handler = driver.script.add_javascript_error_handler(errors.append)
    yield Page(driver)
    driver.script.remove_javascript_error_handler(handler)
    assert errors == []
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []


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
    page.open()


def choose(page, name):
    page.one(f".entry[data-name='{name}']").click()


def tab_to(page, text):
    for _ in range(60):
        page.type(Keys.TAB)
        if page.run("return document.activeElement.textContent").startswith(text):
            return
    pytest.fail(f"the keyboard does not reach {text}")


def test_the_first_screen_says_what_was_scanned_and_what_it_means(page, history, repo):
    assert "Tester" not in Path("report.html").read_text()
    told = {
        "#scanned": f"HEAD, up to commit {repo.git('rev-parse', 'HEAD')[:10]}",
        "#when": "12 commits (dated 2024-01-05",
        "#shareInWords": "lines added is about",
        "#meaning": "does not say who",
    }
    for selector, text in told.items():
        assert (text in page.one(selector).text, page.is_in_view(selector)) == (True, True)
    assert page.texts("#chart .link") == ["2024-01", "2024-03", "2024-04"]


def test_a_reviewer_gets_through_it_by_keyboard(page, history):
    tab_to(page, "tools/")
    page.type(Keys.ENTER)
    assert page.texts(NAMES) == ["long"]
    tab_to(page, "long")
    page.type(Keys.ENTER)
    assert (len(page.all("pre > span")), page.all("pre [data-level]")) == (42, [])
    assert 8 <= len(page.all("pre > .marked")) <= 14


def test_a_request_is_one_finding_whose_code_can_be_read(page, history):
    page.one("#verdict").send_keys("watermarked")
    page.one("#filter").send_keys("faint_0_5 ")
    assert page.texts(NAMES) == ["8 functions together"]
    assert '"Add carts", request #42' in page.one("tbody").text
    page.one(NAMES).click()
    sources = [text.partition("(")[0] for text in page.texts("pre")]
    assert sources == [f"def faint_0_{number}" for number in range(8)]


def test_the_chart_and_the_map_narrow_the_list(page, history):
    page.one("#verdict").send_keys("not-detected")
    choose(page, "2024-03")
    assert sorted(page.texts(NAMES)) == ["long", "new_discount"]
    page.press("Inside shop/")
    choose(page, "shop/setup.py")
    assert (page.texts(NAMES), page.is_in_view(NAMES)) == (["new_discount"], True)
    page.one(NAMES).click()
    assert "apply_discount at setup.py, line 1" in page.one(".detail").text
    page.press("Stop filtering by 2024-03")
    choose(page, "(deleted)")
    assert page.texts("[data-label=Place]") == ["dev_setup.py (deleted)"]


def test_the_view_survives_sorting_a_reload_and_back(page, history):
    everything = page.texts(NAMES)
    choose(page, "2024-01")
    page.press("add_tax")
    page.press("Function")
    page.one("#filter").send_keys("tax")
    for _ in range(2):
        assert (page.texts(NAMES), page.each("#filter", "it.value")) == (["add_tax"], ["tax"])
        assert page.one(".detail").text.startswith("No mark was found.")
        page.driver.refresh()
    page.driver.back()
    page.wait_for(NAMES, ["add_tax", "restock_report"])
    assert page.each("#filter", "it.value") == [""]
    page.run("history.go(-2)")
    page.wait_for(NAMES, everything)


@pytest.mark.parametrize("width", [390, 1100])
def test_it_is_readable_on_a_phone_and_a_desk(page, history, width):
    page.resize(width)
    page.press("new_discount")
    assert page.run("return document.documentElement.scrollWidth") <= width
    assert max(page.each(NAMES, "it.offsetHeight")) < 30
    assert min(page.each("main *", "parseFloat(getComputedStyle(it).fontSize)")) >= 12
    page.keep_picture(f"report-{width}", width)
    if page.driver.name == "chrome":
        colours = set()
        for scheme in ("dark", "light"):
            features = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
            page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", features)
            colours.update(page.each("body", "getComputedStyle(it).backgroundColor"))
            page.keep_picture(f"report-{width}-{scheme}", width)
        assert len(colours) == 2


def test_an_empty_report_has_no_empty_parts_and_a_failure_is_in_view(page, repo, cli):
    repo.commit({"a.py": ""})
    write("list.txt", ".\nmissing")
    cli("scan", "--repos=list.txt", "--format=html", "--output=report.html")
    page.open()
    assert ("missing" in page.one("#gaps").text, page.is_in_view("#gaps")) == (True, True)
    assert page.texts("#chart, #map, table, #nothing") == ["Nothing was flagged."]


def test_source_and_names_stay_text_and_tokens_are_coloured_on_request(page, profile, cli):
    text = f"{TRAP} 👩\u200d💻"
    write("<b onclick=x>.py", OTHER_MARKED.replace("return items", f"return '{text}'"))
    cli("check", "--format=html", "--output=report.html", "--token-colours")
    page.open()
    page.press("restock_report")
    assert text in page.texts("pre")[0]
    assert page.texts("th") == ["Verdict", "Function", "Place", "p-value", "Tokens"]
    assert page.texts("[data-label=Place]") == ["<b onclick=x>.py"]
    assert (page.driver.title, page.all("img")) == ("Provenance report", [])
    assert len(page.all("pre [data-level]")) > 40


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
    page.open()


def test_ten_thousand_findings_sort_filter_and_page(page):
    show_many(page, 10_000, MARKED)
    page.press("Next")
    page.driver.refresh()
    assert page.texts("#count") == ["101 to 200 of 10,000"]
    for _ in range(2):
        page.press("Tokens")
    assert page.texts(NAMES)[0] == "name9999"
    page.one("#filter").send_keys("NAME123")
    assert page.texts("#count") == ["1 to 11 of 11"]


def test_print_has_every_row_and_every_line(page):
    show_many(page, 105, function("long", "    pass\n" * 30 + f"    # {'wide ' * 60}ending\n"))
    printed = pypdf.PdfReader(io.BytesIO(base64.b64decode(page.driver.print_page())))
    text = "".join(sheet.extract_text() for sheet in printed.pages)
    assert (text.count("return"), text.count("ending"), "name104" in text) == (105, 105, True)
    page.wait_for("#count", ["1 to 100 of 105"])
