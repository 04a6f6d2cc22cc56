"""The report in Chromium. Two pages serve all tests, and each test leaves them as it found them."""

import io
import re
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

import polars_binmetrics as binm

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"
LONG = "a town whose name goes on " * 4 + "and ends"
TOWNS = {"": '""', None: "null", "null": '"null"', " a": '" a"', "a, b=c": '"a, b=c"', LONG: LONG}
BLIND = "region=west, channel=partner"
DESKTOP = {"width": 1200, "height": 800}


@pytest.fixture(scope="module")
def frame(loans):
    late = pl.col("date") >= date(2025, 9, 1)
    served = pl.when(late).then(pl.col("linear").shuffle(0)).otherwise("linear")
    towns = pl.Series([*TOWNS, MARKUP])[np.arange(loans.height) % (len(TOWNS) + 1)]
    return loans.with_columns(pl.col("forest").alias(MARKUP), constructor=served, town=towns)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    problems = []

    def open_report(report):
        path = tmp_path_factory.mktemp("report") / "report.html"
        report.save(path)
        page = browser.new_page(viewport=DESKTOP)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-charts=drawn]")
        return page, path

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield open_report
        browser.close()
    assert problems == []


@pytest.fixture(scope="module")
def page(opened, frame):
    slices = ["town", "channel", ("region", "channel")]
    options = {"time": "date", "every": "1mo", "protected": "town", "title": MARKUP}
    models = ["boosted", MARKUP, "constructor"]
    return opened(binm.report(frame, models, "y", slices=slices, **options))[0]


def rows(page, table="#slice-table") -> list[list[str]]:
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.eval_on_selector_all(f"{table} tbody tr", cells)


def press(page, target, key="Enter"):
    (page.locator(target) if isinstance(target, str) else target).first.press(key)


def pick(page, name):
    page.fill("[name=search]", name)
    press(page, page.locator("#slice-table").get_by_role("button", name=name, exact=True))
    expect(page.locator("#explored .legend").last).to_contain_text(f"boosted on {name}")


def unpick(page):
    press(page, "#unpick")
    press(page, "#clear")


def hover(page, chart) -> str:
    point = page.locator(f"{chart} .mark-symbol").last.locator("path").last
    point.evaluate("point => point.scrollIntoView({block: 'center'})")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    point.hover(force=True)
    expect(page.locator("#tooltip")).to_be_visible()
    return page.inner_text("#tooltip")


def test_each_fault_has_its_chart(page):
    captions = page.locator(".fault-card figcaption").all_inner_texts()
    assert sorted(captions) == ["AUC by period", "Calibration", "ROC curve"]
    assert all(chart.locator(".mark-line path").count() for chart in page.locator(".chart").all())
    assert "constructor has been lastingly worse since 2025-09-01" in page.inner_text("#time")


def test_users_text_stays_text(page):
    assert page.inner_text("h1") == page.title() == MARKUP
    assert MARKUP in page.locator("#explored .legend li").all_inner_texts()
    page.locator("#forest .estimate").nth(1).hover()
    assert page.inner_text("#tooltip").startswith(f"{MARKUP} on overall")
    assert page.locator("img").count() == 0


def test_periods_have_their_own_values(page, frame):
    press(page, "#time summary")
    page.wait_for_selector("#periods tbody")
    march = frame.filter(pl.col("date").dt.month() == 3).select(binm.score("boosted").ci("y"))
    expected = "{value:.3f}\n{ci_low:.3f} to {ci_high:.3f}".format(**march.item())
    assert rows(page, "#periods")[2][:2] == ["2025-03-01", expected]
    press(page, "#time summary")


def test_the_counts_of_gaps_agree_with_their_list(page):
    card = page.locator("[data-check=fpr]")
    gaps, slices = map(int, re.search(r"(\d+) gaps in (\d+) slices", card.inner_text()).groups())
    press(page, card.get_by_role("button"))
    listed = rows(page)
    assert len(listed) == gaps > slices == len({row[0].removesuffix(" fault") for row in listed})
    assert all(row[4].endswith("worse") for row in listed)
    assert f"{gaps} matching results, in {slices} slices" in page.inner_text("#listed")
    press(page, "#clear")


def test_a_picked_slice_is_drawn_beside_the_overall_curves(page):
    pick(page, BLIND)
    expect(page.locator("#curves h2")).to_be_focused()
    charts = page.locator("#explored .chart").all()
    assert [chart.locator("figcaption").inner_text() for chart in charts][2] == "Calibration"
    for chart in charts:
        assert {f"boosted on {BLIND}", "boosted overall"} <= {
            *chart.locator("li").all_inner_texts()
        }
        lines = chart.locator(".mark-line path[stroke='var(--model-0)']").all()
        assert len({line.get_attribute("d") for line in lines}) == 2
    unpick(page)


def test_the_threshold_is_marked_and_others_can_be_read(page, frame):
    def marks():
        ring, diamond = "[stroke='var(--ink)']", "[stroke='var(--paper)']"
        found = (page.locator(f"#explored .mark-symbol path{m}").first for m in (ring, diamond))
        return {mark.get_attribute("transform") for mark in found}

    pick(page, BLIND)
    assert len(marks()) == 1
    press(page, "[name=threshold]", "PageDown")
    page.keyboard.press("Enter")
    assert len(marks()) == 2
    blind = frame.filter(region="west", channel="partner")
    shown = rows(page, "#counts")
    assert shown[0][1] == "0.5 in use" != shown[1][1]
    for row, scored in zip(shown, (blind, blind, frame, frame), strict=True):
        score, cut = binm.score("boosted"), float(row[1].split()[0])
        rates = score.metrics("y", ["recall", "fpr", "precision", "selection_rate"], threshold=cut)
        rates, cells = scored.select(rates, score.confusion_matrix("y", threshold=cut)).row(0)
        assert row[2:6] == [f"{rate:.3f}" for rate in rates.values()]
        assert row[6:] == [f"{cell:,}" for cell in cells.values()]
    unpick(page)


def test_forest_panels_share_their_slices(page):
    assert page.locator("#forest thead .track").count() == 3
    tips = "row => [...row.querySelectorAll('td .estimate:last-child')].map(dot => dot.ariaLabel)"
    for row in page.locator("#forest tbody tr").all()[:4]:
        firsts = [tip.splitlines()[0] for tip in row.evaluate(tips)]
        assert firsts == [f"constructor on {row.locator('th').inner_text()}"] * 3
    assert [row[0] for row in rows(page, "#forest")[:2]] == ["overall", BLIND]


def test_tooltips_are_worded_and_rounded(page):
    rate = r"[01]\.\d{3}"
    worded = rf".+\nThreshold: 0\.5\nRecall: {rate}\nFalse-positive rate: {rate}"
    assert re.fullmatch(worded, hover(page, "#explored .chart:first-child"))
    assert re.search(rf"\nMean score: {rate}\n", hover(page, "#explored .chart:last-child"))
    page.keyboard.press("Escape")
    expect(page.locator("#tooltip")).to_be_hidden()


def test_odd_names_are_whole_and_told_apart(page):
    page.select_option("[name=slicing]", label="town")
    names = {f"town={name}" for name in (*TOWNS.values(), f'"{MARKUP}"')}
    assert {row[0] for row in rows(page)} == {row[0] for row in rows(page, "#impact")} == names
    pick(page, f"town={LONG}")
    entry = page.locator("#explored .legend li").first
    assert entry.inner_text() == f"boosted on town={LONG}"
    assert entry.evaluate("entry => entry.scrollWidth <= entry.parentElement.clientWidth")
    unpick(page)


def test_print_repeats_headings_and_drops_the_tooltip(page):
    assert "Threshold: 0.5" in hover(page, "#explored .chart:first-child")
    page.emulate_media(media="print")
    assert page.locator("#tooltip").evaluate("tip => getComputedStyle(tip).display") == "none"
    page.emulate_media(media="null")
    # The table starts after the first few sheets, and is longer than two.
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages[2:]]
    of_table = ["".join(sheet.split()) for sheet in sheets if sheet.count(" to ") > 40]
    assert len(of_table) > 1
    assert all("SliceModelAUCRecall" in sheet for sheet in of_table)
    assert "Showing1to69of69" in "".join("".join(sheets).split())


def test_a_phone_keeps_each_rows_model_in_view(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.eval_on_selector("#slices .scroller", "box => box.scrollLeft = 500")
    name, model = (page.locator("#slice-table tbody .name").nth(at) for at in (0, 1))
    first, second = name.bounding_box(), model.bounding_box()
    assert model.inner_text() == "boosted"
    assert 0 < first["x"] + first["width"] - 1 <= second["x"] < 250 - second["width"]
    page.set_viewport_size(DESKTOP)


def test_a_dark_theme_has_dark_colours(page):
    def brightness(selector, name):
        colour = page.eval_on_selector(selector, f"found => getComputedStyle(found).{name}")
        return np.mean([int(part) for part in re.findall(r"\d+", colour)])

    assert brightness("body", "backgroundColor") > 200 > 120 > brightness(".chart text", "fill")
    page.emulate_media(color_scheme="dark")
    assert brightness("body", "backgroundColor") < 50 < 150 < brightness(".chart text", "fill")
    assert brightness("#slice-table td", "backgroundColor") < 50
    page.emulate_media(color_scheme="light")


def test_each_of_a_thousand_slices_can_be_reached(opened):
    shops = binm.demo_data(40_000).with_columns(shop=pl.int_range(pl.len()) % 1000)
    models, weights = ["linear", "forest", "boosted"], {"weight_kind": "sampling"}
    report = binm.report(
        shops, models, "y", slices=["shop"], weight=pl.col("amount") / 7, **weights
    )
    page, path = opened(report)
    assert path.stat().st_size < 5_000_000
    assert "1 to 60 of 3,003 results, overall and in 1,000 slices" in page.inner_text("#listed")
    unsorted = rows(page)
    for descending in (False, True):
        press(page, page.get_by_role("button", name="AUC"))
        aucs = [float(row[2].split()[0]) for row in rows(page)]
        assert aucs == sorted(aucs, reverse=descending)
    page.keyboard.press("Enter")
    assert rows(page) == unsorted
    press(page, "#next")
    assert rows(page)[0][:2] == ["shop=19", "linear"]

    page.focus("[name=search]")
    page.keyboard.insert_text("shop=999")
    for key in ("Enter", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    ((name, model, auc, *_),) = rows(page)
    expected = shops.filter(shop=999).select(binm.score("forest").roc_auc("y", weight="amount"))
    assert (name, model, auc.split()[0]) == ("shop=999", "forest", f"{expected.item():.3f}")
    press(page, "#slice-table tbody button")
    assert rows(page, "#counts")[0][0] == "forest, shop=999"

    press(page, "#clear")
    page.select_option("[name=verdict]", "too small")
    small = binm.evaluate(shops, models, "y", slices=["shop"], metrics="roc_auc")["too_small"].sum()
    assert f"of {small:,} matching results" in page.inner_text("#listed")
