"""The report in Chromium. Three pages serve all tests, and each leaves them as it found them."""

import base64
import io
import re
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader
from sklearn.metrics import confusion_matrix

import polars_binmetrics as binm
from benchmarks.multiclass_error_rates import EVEN, classified

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"
LONG = "a town whose name goes on " * 4 + "and ends"
TOWNS = {"": '""', None: "null", "null": '"null"', " a": '" a"', "a, b=c": '"a, b=c"', LONG: LONG}
BLIND = "region=west, channel=partner"
TWIN = "gradient_boosted_trees_candidate_with_new_features_v17"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
IS_CHANGED = (pl.col("date") >= date(2025, 7, 1)) & (pl.col("channel") == "web")


@pytest.fixture(scope="module")
def frame(loans):
    served = pl.when(IS_CHANGED).then(pl.col("linear").shuffle(0)).otherwise("linear")
    towns = pl.Series([*TOWNS, MARKUP])[np.arange(loans.height) % (len(TOWNS) + 1)]
    return loans.with_columns(pl.col("forest").alias(MARKUP), constructor=served, town=towns)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    problems = []

    def open_report(report, address="", *, in_notebook=False):
        path = tmp_path_factory.mktemp("report") / "report.html"
        if in_notebook:
            path.write_text(f"<meta charset=utf-8>{report._repr_html_()}", encoding="utf-8")
        else:
            report.save(path)
        page = browser.new_page(viewport=DESKTOP, has_touch=True)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda sent: sent.url.startswith(path.as_uri()) or problems.append(sent.url)
        )
        page.goto(path.as_uri() + address)
        page.frames[-1].wait_for_selector("body[data-charts=drawn]")
        return page, path

    with sync_playwright() as playwright:
        # An emulated GPU would only cost time.
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        yield open_report
        browser.close()
    assert problems == []


@pytest.fixture(scope="module")
def page(opened, frame):
    slices = ["town", "channel", ("region", "channel")]
    options = {"time": "date", "every": "1mo", "protected": "town", "title": MARKUP}
    models = ["boosted", MARKUP, "constructor"]
    return opened(binm.report(frame, models, "y", slices=slices, **options))[0]


@pytest.fixture(scope="module")
def notebook(opened, loans):
    """A notebook's frame, with a reference, a pending quarter and two models that nearly agree."""
    is_labelled = (pl.col("date").dt.quarter() < 4) | (pl.int_range(pl.len()) % 4 == 0)
    twin = pl.when(pl.col("region") != "east").then("linear").alias(TWIN)
    frame = loans.gather_every(3).with_columns(twin, pl.when(is_labelled).then("y"))
    options = {"time": "date", "every": "1q", "reference": ("2025-01-01", "2025-07-01")}
    options |= {"baseline": "boosted", "features": "region", "metrics": ["roc_auc", "recall"]}
    report = binm.report(frame, ["linear", TWIN], "y", resamples=20, **options)
    return opened(report, in_notebook=True)[0].frames[-1], frame


def rows(page, table="#slice-table") -> list[list[str]]:
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.eval_on_selector_all(f"{table} tbody tr", cells)


def press(page, target, key="Enter"):
    (page.locator(target) if isinstance(target, str) else target).first.press(key)


def pick(page, name):
    page.fill("[name=search]", name)
    press(page, "#slice-table tbody a")
    expect(page.locator("#explored .legend").last).to_contain_text(f"boosted on {name}")


def unpick(page):
    press(page, "#unpick")
    press(page, "#clear")


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def cells(scored, model, threshold) -> list[str]:
    matrix = scored.select(binm.score(model).confusion_matrix("y", threshold=threshold)).item()
    return [f"{cell:,}" for cell in matrix.values()]


def hover(page, chart, gesture="hover") -> str:
    point = page.locator(chart if "estimate" in chart else f"{chart} .mark-symbol path").last
    point.evaluate("point => point.scrollIntoView({block: 'center', inline: 'end'})")
    settle(page)
    getattr(point, gesture)(force=True)
    expect(page.locator("#tooltip")).to_be_visible()
    return page.inner_text("#tooltip")


def test_each_fault_has_its_chart(page):
    captions = page.locator(".fault-card figcaption").all_inner_texts()
    assert sorted(captions) == ["AUC by period", "Calibration", "ROC curve"]
    assert all(chart.locator(".mark-line path").count() for chart in page.locator(".chart").all())
    assert (
        "constructor has been lastingly worse on channel=web since 2025-07-01"
        in page.inner_text("#time")
    )


def test_a_change_opens_as_before_and_since(page, frame):
    page.select_option("[name=verdict]", "fault")
    press(
        page, page.locator("#slice-table tbody tr", has_text="fault since 2025-07-01").locator("a")
    )
    assert page.inner_text("#picked") == "channel=web, since 2025-07-01"
    since, _, before, _ = rows(page, "#counts")
    assert before[0] == "constructor, channel=web, before 2025-07-01"
    assert since[6:] == cells(frame.filter(IS_CHANGED), "constructor", 0.5)
    assert before[6:] == cells(frame.filter(~IS_CHANGED, channel="web"), "constructor", 0.5)
    page.evaluate("location.hash = '#curves?slice=channel%3Dweb'")
    expect(page.locator("#about-picked")).to_contain_text("All periods are pooled. See constructor")
    unpick(page)


def test_faults_are_filtered_by_test(page):
    page.select_option("[name=verdict]", "fault")
    for test, models in {
        "roc_auc": ["constructor", "boosted"],
        "calibration": [MARKUP],
        "recall": [],
    }.items():
        page.select_option("[name=check]", test)
        assert [row[1] for row in rows(page)] == models
    press(page, "#clear")


def test_the_state_is_in_the_address(page):
    page.fill("[name=search]", "web")
    press(page, page.locator(".fault-card", has_text=BLIND).locator("a"))
    page.fill("[name=threshold]", "0.25")
    expect(page).to_have_url(re.compile(r"#curves\?.*threshold=0.25"))
    assert {"search=web", "fault=3", "threshold=0.25"} == {*page.url.split("?")[1].split("&")}
    assert [row[0] for row in rows(page, "#counts")[1::2]] == [
        f"boosted, {BLIND}",
        "boosted, elsewhere",
    ]
    page.go_back()
    expect(page.locator("#picked")).to_have_text("overall")
    assert page.input_value("[name=search]") == "web"
    assert all("web" in row[0] for row in rows(page))

    page.evaluate("location.hash = '#x?slice=gone&fault=9&model=z&sort=AUC&order=up&page=9'")
    expect(page.locator("#about-picked")).to_contain_text("no curves of the rows that the address")
    assert "Showing 1 to 60 of 69" in page.inner_text("#listed")
    press(page, "#clear")


def test_users_text_stays_text(page):
    assert page.inner_text("h1") == page.title() == MARKUP
    assert MARKUP in page.locator("#explored .legend li").all_inner_texts()
    page.locator("#forest .estimate").nth(1).hover()
    assert page.inner_text("#tooltip").startswith(f"{MARKUP} on overall")
    assert page.locator("img").count() == 0


def test_periods_have_their_own_values(page, frame):
    press(page, "#time summary")
    march = frame.filter(pl.col("date").dt.month() == 3).select(binm.score("boosted").ci("y"))
    expected = "{value:.3f}\n{ci_low:.3f} to {ci_high:.3f}".format(**march.item())
    assert rows(page, "#periods")[2][:2] == ["2025-03-01", expected]
    press(page, "#time summary")


def test_the_counts_of_gaps_agree_with_their_list(page):
    card = page.locator("[data-check=fpr]")
    gaps, slices = map(int, re.search(r"(\d+) gaps in (\d+) slices", card.inner_text()).groups())
    press(page, card.locator("a"))
    listed = rows(page)
    assert len(listed) == gaps > slices == len({row[0].split(" fault")[0] for row in listed})
    assert all(row[4].endswith("worse") for row in listed)
    assert f"{gaps} matching results, in {slices} slices" in page.inner_text("#listed")
    press(page, "#clear")


@pytest.fixture(scope="class")
def picked(page):
    pick(page, BLIND)
    yield
    unpick(page)


@pytest.mark.usefixtures("picked")
class TestAPickedSlice:
    def test_it_is_drawn_beside_the_overall_curves(self, page):
        expect(page.locator("#curves h2")).to_be_focused()
        charts = page.locator("#explored .chart").all()
        assert [chart.locator("figcaption").inner_text() for chart in charts][2] == "Calibration"
        for chart in charts:
            assert {f"boosted on {BLIND}", "boosted overall"} <= {
                *chart.locator("li").all_inner_texts()
            }
            own, overall = (f".mark-line path[stroke='var(--{c})']" for c in ("model-0", "muted"))
            assert (
                len({chart.locator(line).last.get_attribute("d") for line in (own, overall)}) == 2
            )

    def test_the_threshold_is_marked_and_others_can_be_read(self, page, frame):
        def marks():
            ring, diamond = "[stroke='var(--ink)']", "[stroke='var(--paper)']"
            found = (page.locator(f"#explored .mark-symbol path{m}").first for m in (ring, diamond))
            return {mark.get_attribute("transform") for mark in found}

        assert len(marks()) == 1
        press(page, "[name=slider]", "PageDown")
        page.keyboard.press("Enter")
        assert len(marks()) == 2
        blind = frame.filter(region="west", channel="partner")
        shown = rows(page, "#counts")
        assert shown[0][1] == "0.5 in use" != shown[1][1]
        for row, scored in zip(shown, (blind, blind, frame, frame), strict=True):
            score, cut = binm.score("boosted"), float(row[1].split()[0])
            rates = score.metrics(
                "y", ["recall", "fpr", "precision", "selection_rate"], threshold=cut
            )
            assert row[2:6] == [f"{rate:.3f}" for rate in scored.select(rates).item().values()]
            assert row[6:] == cells(scored, "boosted", cut)

        page.fill("[name=threshold]", "0.23")
        page.select_option("[name=drawn]", "2")
        tried = rows(page, "#counts")[1]
        assert (tried[1], tried[6:]) == ("0.23 tried", cells(blind, "constructor", 0.23))
        assert page.inner_text("#about-tried") == ""
        for typed, said in {
            "0.2300001": "nearest threshold, 0.23.",
            "high": "is not a number",
        }.items():
            page.fill("[name=threshold]", typed)
            assert said in page.inner_text("#about-tried")
        page.fill("[name=threshold]", "")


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
    # Reading a sheet is slow, so only the two tables are printed.
    others = page.add_style_tag(content="section:not(#time, #slices), .chart { display: none }")
    sheets = ["".join(s.extract_text().split()) for s in PdfReader(io.BytesIO(page.pdf())).pages]
    others.evaluate("style => style.remove()")
    assert sheets[0].split("Periodfrom")[1].count("to") >= 12 * 6
    assert len(sheets) > 2
    assert all("SliceModelAUCRecall" in sheet for sheet in sheets[1:])
    assert "Showing1to69of69" in sheets[-1]


def test_a_phone_keeps_each_rows_model_in_view_and_shows_a_tapped_point(page):
    page.set_viewport_size(PHONE)
    assert "Threshold: 0.5" in hover(page, "#explored .chart:first-child", "tap")
    assert hover(page, "#forest .estimate", "tap").startswith("constructor on ")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.eval_on_selector("#slices .scroller", "box => box.scrollLeft = 500")
    name, model = (page.locator("#slice-table tbody .name").nth(at) for at in (0, 1))
    first, second = name.bounding_box(), model.bounding_box()
    assert model.inner_text() == "boosted"
    assert 0 < first["x"] + first["width"] - 1 <= second["x"] < 250 - second["width"]
    page.set_viewport_size(DESKTOP)


UNREACHABLE = """boxes => boxes.flatMap(box => {
    const headings = [...box.querySelectorAll("thead th")];
    const pinned = headings.filter(cell => getComputedStyle(cell).left !== "auto");
    const room = box.clientWidth - pinned.reduce((sum, cell) => sum + cell.offsetWidth, 0);
    const wide = headings.filter(cell => !pinned.includes(cell) && cell.offsetWidth > room);
    const cut = [...box.querySelectorAll("th, td")].filter(c => c.scrollWidth > c.clientWidth + 1);
    return [...wide, ...cut].map(cell => cell.innerText);
})"""


def test_every_column_can_be_reached(page, notebook):
    for view, window in ((page, page), (notebook[0], notebook[0].page)):
        view.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
        for size, has_hint in ((PHONE, True), (DESKTOP, False)):
            window.set_viewport_size(size)
            hint = view.locator("#slices .sideways")
            expect(hint).to_be_visible(visible=has_hint)
            assert view.eval_on_selector_all(".scroller", UNREACHABLE) == []
        assert view.locator(".sideways:visible").count() == 0
        view.eval_on_selector_all("details", "all => all.forEach(one => one.open = false)")


def test_a_fault_of_features_can_be_followed_in_a_notebook(notebook):
    view, frame = notebook
    card, address = view.locator(".fault-card", has_text="region=east").first, view.page.url
    card.locator("button").click()
    assert card.locator("button").inner_text() == "Copied"
    view.fill("[name=threshold]", "")
    view.page.keyboard.press("ControlOrMeta+V")
    rows_of_fault = frame.filter(pl.sql_expr(view.input_value("[name=threshold]")))
    assert rows_of_fault.equals(frame.filter(region="east"))
    view.fill("[name=threshold]", "")
    press(view, card.locator("a"))
    view.select_option("[name=drawn]", "0")
    settled = rows_of_fault.filter(pl.col("date").dt.quarter() < 4)
    assert rows(view, "#counts")[0][6:] == cells(settled, "linear", 0.5)
    press(view, "#unpick")
    assert (view.inner_text("#picked"), view.evaluate("location.href"), view.page.url) == (
        "overall",
        "about:srcdoc",
        address,
    )


def test_a_model_behind_the_baseline_is_flagged_overall(notebook):
    flags = [row[2].endswith("worse than baseline") for row in rows(notebook[0])]
    assert flags == [True, True, False]


def test_pending_periods_have_estimates_and_no_values(notebook):
    view, _ = notebook
    view.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    *settled, last = rows(view, "#periods")
    assert last == ["2025-10-01\n25% labelled", *["pending"] * 6]
    assert all(" to " in cell for row in settled for cell in row[1:])
    shade = ".mark-rect path[fill='var(--awaited)']"
    assert [
        chart.locator(shade).count()
        for chart in view.locator("#time .chart, #estimates .chart").all()
    ] == [1] * 4
    view.select_option("#estimated-metric", "recall")
    expect(view.locator("#estimated figcaption").first).to_have_text("Recall of linear")
    estimates = rows(view, "#estimate-table")
    assert [row[5] == "pending" for row in estimates] == [False] * 6 + [True] * 2
    assert all(" to " in row[2] for row in estimates)
    view.eval_on_selector_all("details", "all => all.forEach(one => one.open = false)")


COLOURED_PIXELS = """async (chart, png) => {
    const bytes = Uint8Array.from(atob(png), character => character.charCodeAt(0));
    const image = await createImageBitmap(new Blob([bytes]));
    const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
    canvas.drawImage(image, 0, 0);
    const {data} = canvas.getImageData(0, 0, image.width, image.height);
    return [...chart.querySelectorAll(".mark-line path[stroke^='var(--model']")].map(line => {
        const own = getComputedStyle(line).stroke.match(/\\d+/g);
        const isOwn = at => own.every((part, k) => Math.abs(data[at + k] - part) < 40);
        return data.filter((_, at) => at % 4 === 0 && isOwn(at)).length;
    });
}"""


def test_lines_that_nearly_coincide_are_both_seen(notebook):
    chart = notebook[0].locator("#explored .chart svg").first
    png = base64.b64encode(chart.screenshot()).decode()
    pixels = chart.evaluate(COLOURED_PIXELS, png)
    assert len(pixels) == 3 and min(pixels) > 150


def test_a_dark_theme_has_dark_colours(page):
    def brightness(selector, name):
        colour = page.eval_on_selector(selector, f"found => getComputedStyle(found).{name}")
        return np.mean([int(part) for part in re.findall(r"\d+", colour)])

    assert brightness("body", "backgroundColor") > 200 > 120 > brightness(".chart text", "fill")
    page.emulate_media(color_scheme="dark")
    assert brightness("body", "backgroundColor") < 50 < 150 < brightness(".chart text", "fill")
    assert brightness("#slice-table td", "backgroundColor") < 50
    page.emulate_media(color_scheme="light")


# In one step, so that the browser need not lay out the rows.
PRINTED_NAMES = """() => {
    dispatchEvent(new Event("beforeprint"));
    const names = [...document.querySelectorAll("#slice-table tbody th")].map(th => th.textContent);
    dispatchEvent(new Event("afterprint"));
    return names;
}"""


def test_each_of_a_thousand_slices_can_be_reached(opened):
    shop = pl.int_range(pl.len()).clip(upper_bound=30_999) % 1000
    shops = binm.demo_data(32_000).with_columns(shop=shop)
    is_last = pl.col("shop") == 999
    shops = shops.with_columns(
        linear=pl.when(is_last).then(pl.col("linear").shuffle(0)).otherwise("linear")
    )
    models, weights = ["linear", "forest", "boosted"], {"weight_kind": "sampling"}
    report = binm.report(
        shops, models, "y", slices=["shop"], weight=pl.col("amount") / 7, **weights
    )
    page, path = opened(report, "#curves?search=shop+7&slice=shop%3D7&drawn=1&threshold=0.3")
    expect(page.locator("#curves h2")).to_be_in_viewport()
    assert rows(page, "#counts")[1][:2] == ["forest, shop=7", "0.3 tried"]
    assert rows(page)[0][0] == "shop=7"
    press(page, "#clear")
    assert path.stat().st_size < 5_000_000
    assert "1 to 60 of 3,003 results, overall and in 1,000 slices" in page.inner_text("#listed")
    unsorted = rows(page)
    for descending in (False, True):
        press(page, "#slice-table th:nth-child(3) button")
        aucs = [float(row[2].split()[0]) for row in rows(page)]
        assert aucs == sorted(aucs, reverse=descending)
    page.keyboard.press("Enter")
    assert rows(page) == unsorted
    press(page, "#next")
    assert rows(page)[0][:2] == ["shop=19", "linear"]

    for typed in ('"shop 7"', "7"):
        page.fill("[name=search]", typed)
        assert rows(page)[0][0] == "shop=7"
        assert ("1 to 3 of 3 matching" in page.inner_text("#listed")) == typed.startswith('"')
    page.fill("[name=search]", "")
    printed = page.evaluate(PRINTED_NAMES)
    assert printed[599] == "shop=198" and "shop=999 fault" in printed[600:]

    page.focus("[name=search]")
    page.keyboard.insert_text("shop=999")
    for key in ("Enter", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    ((name, model, auc, *_),) = rows(page)
    expected = shops.filter(shop=999).select(binm.score("forest").roc_auc("y", weight="amount"))
    assert (name, model, auc.split()[0]) == ("shop=999", "forest", f"{expected.item():.3f}")
    press(page, "#slice-table tbody a")
    assert rows(page, "#counts")[0][0] == "forest, shop=999"

    press(page, "#clear")
    page.select_option("[name=verdict]", "too small")
    small = binm.evaluate(shops, models, "y", slices=["shop"], metrics="roc_auc")["too_small"].sum()
    assert f"of {small:,} matching results" in page.inner_text("#listed")


def test_the_confusion_matrix_follows_the_slice_and_the_table_a_class(opened):
    names = ["cat", MARKUP, "fox"]
    frame = classified(np.random.default_rng(0), 300, EVEN, 2).with_columns(
        pl.col("a", "b").arr.to_struct(names), pet=pl.col("y").replace_strict(range(3), names)
    )
    page, _ = opened(binm.report(frame, ["a", "b"], "pet", slices=["g"]))
    page.select_option("#filters [name=class]", label="fox")
    page.select_option("#filters [name=model]", label="b")
    expect(page.locator("#slice-table tbody td.name")).to_have_text(["b's class fox"] * 3)
    page.get_by_role("link", name="g=1", exact=True).click()
    expect(page.locator("#picked")).to_have_text("g=1")
    rows = frame.filter(g=1)
    due = confusion_matrix(rows["y"], rows["b"].struct.unnest().to_numpy().argmax(axis=1))
    cells = page.locator("#confusion td[class]").all_inner_texts()
    assert [int(cell.split()[0]) for cell in cells] == due.ravel().tolist()
    expect(page.locator("#confusion tbody th")).to_have_text(names)
