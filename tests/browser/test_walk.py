"""Walks the site as a reader would. With FONDS_SCREENSHOTS=DIR, it keeps a picture of each page."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from chromium import ENTER, TAB, Browser, headless_chromium
from fonds_stack.deployment import REPOSITORY, binary
from fonds_stack.served import served

MARKUP = "<b>Bold</b> & <script>document.title = 'ran'</script>"
RECORDS = [
    {"id": "wide", "title": "Glass plates"},
    *({"id": f"plate/{n}", "title": f"Plate {n}", "parent": "wide"} for n in range(1, 4001)),
    *(
        {
            "id": f"chart/{n}",
            "title": f"Chart of harbours, sheet {n}",
            "data": {"dates": str(1800 + n), "languages": "fre" if n % 3 == 0 else "eng"},
        }
        for n in range(1, 91)
    ),
    {"id": "odd", "title": MARKUP, "parent": "absent", "data": {"note": "x" * 300}},
]
PAGES = {
    "search": "?q=lenses",
    "narrowed": "?q=harbour&language=English&from=1810&sort=-date",
    "work": "work?id=arc/MQ/2/1",
    "contents": "work?id=wide&page=40",
    "long-word": "work?id=odd",
    "merging": "merging?id=arc/MQ/2/1",
    "trail": "trail?id=lib/1001",
    "problems": "problems",
    "status": "status",
}
SCREENS = {"desktop": (1200, 900), "phone": (360, 740)}


@pytest.fixture(scope="module", params=["embedded", "opensearch"])
def site(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    folder, examples = tmp_path_factory.mktemp("site"), REPOSITORY / "examples"
    (folder / "more.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in RECORDS))
    data = ["--data", str(folder / "data")]
    if request.param == "opensearch":
        data += ["--index", f"{os.environ['FONDS_TEST_OPENSEARCH_URL']}/{folder.name}"]
    files = [examples / "fonds.toml", examples / "catalogue.jsonl", folder / "more.jsonl"]
    subprocess.run([binary("fonds"), *data, "load", "--config", *files], env={}, check=True)
    with served(data, {}) as url:
        yield url


@pytest.fixture(scope="module")
def chromium() -> Iterator[Browser]:
    with headless_chromium() as browser:
        yield browser


@pytest.fixture
def browser(chromium: Browser) -> Browser:
    chromium.resize(*SCREENS["desktop"])
    # A new window may not have the focus yet, and would then lose the first keys.
    chromium.devtools("Emulation.setFocusEmulationEnabled", enabled=True)
    chromium.complaints()
    return chromium


def skip_header(browser: Browser) -> None:
    """Follows the skip link, and waits until the next key would go on from there."""
    browser.press(TAB)
    browser.element("a:focus")
    browser.press(ENTER)
    browser.element(":target")


def test_from_a_search_to_a_work_its_merging_and_its_trail(browser: Browser, site: str) -> None:
    browser.visit(site)
    # By keyboard alone: skip the header, then fill in the words.
    skip_header(browser)
    browser.press(f"{TAB}signals{ENTER}")
    browser.element("input[name=q][value=signals]")
    assert browser.texts(".results .title") == ["Fog signal trials at Skerry Point"]

    browser.follow("Fog signal trials")
    assert browser.texts(".breadcrumb a")[1:] == ["Notebooks and drawings"]
    assert "Acoustics" in browser.texts("dd")
    assert "Drawing of a rotating lens" in browser.texts(".neighbours .next")[0]

    browser.follow("Merging")
    assert set(browser.texts("svg .name")) == {"arc/MQ/2/1", "lib/1001", "shelf:MS 88", "scan/77"}
    assert len(browser.texts("svg .edge")) == 3
    assert any(row.startswith("Images") and "scan/77" in row for row in browser.texts("tr"))

    browser.follow("Trail")
    assert browser.texts(".timeline strong") == ["Read", "Merged", "Embedded", "Indexed"]


def follow_by_keyboard(browser: Browser, text: str) -> None:
    """Tabs to the first link that starts with this text, and waits for its page."""
    for _ in range(200):
        browser.press(TAB)
        if browser.evaluate("document.activeElement.textContent").startswith(text):
            address = browser.evaluate("document.activeElement.href")
            browser.press(ENTER)
            assert browser.evaluate("location.href") == address
            return
    pytest.fail(f"the keyboard reaches no link {text!r}")


@pytest.mark.parametrize("screen", SCREENS)
def test_narrowing_sorting_and_paging_by_keyboard(browser: Browser, site: str, screen: str) -> None:
    browser.resize(*SCREENS[screen])
    browser.visit(f"{site}?q=chart+harbour")
    assert browser.texts("#facet-language a") == ["English 60", "French 30"]
    assert browser.texts(".results li:first-child mark") == ["Chart", "harbours"]
    follow_by_keyboard(browser, "English")

    # Skip the header and the words, then give the years and the order.
    skip_header(browser)
    browser.press(f"{TAB}{TAB}1811{TAB}1870{TAB}Newest{TAB}{ENTER}")
    browser.element("input[name=to][value='1870']")
    expected = [f"Chart of harbours, sheet {n}" for n in range(70, 10, -1) if n % 3]
    assert browser.texts(".results .title") == expected[:20]
    follow_by_keyboard(browser, "Next")
    assert browser.texts(".results .title") == expected[20:]
    assert browser.evaluate("document.documentElement.scrollWidth") <= SCREENS[screen][0]

    follow_by_keyboard(browser, "Language: English")
    assert browser.texts(".summary strong") == ["60 works"]


def test_a_tree_of_4000_siblings(browser: Browser, site: str) -> None:
    browser.visit(f"{site}work?id=plate/2000")
    assert browser.texts(".tree [aria-current]") == ["Plate 2000"]
    assert len(browser.texts(".tree a")) < 20
    browser.follow("1,995 later")
    assert browser.texts(".contents a") == [f"Plate {n}" for n in range(2001, 2051)]
    browser.follow("Next")
    assert browser.texts(".contents a")[0] == "Plate 2051"


def test_redirected_and_withheld_ids(browser: Browser, site: str) -> None:
    browser.visit(f"{site}work?id=web/31")
    assert browser.evaluate("location.search") == "?id=lib/1002&from=web/31"
    for withheld in ("lib/0999", "arc/MQ/3", "arc/MQ/3/1"):
        browser.visit(f"{site}work?id={withheld}")
        assert browser.texts("h1") == ["Nothing to show"]
        browser.follow("Its trail")
        assert browser.texts("h1") == [f"The trail of {withheld}"]


def test_problems_and_status(browser: Browser, site: str) -> None:
    browser.visit(site)
    browser.follow("Problems")
    assert MARKUP in browser.texts(".results .title")
    assert browser.texts("main b, main script") == []

    browser.follow("Status")
    browser.follow("library")
    assert browser.texts(".funnel .figure:not(.quiet)") == ["6"] * 4
    assert browser.evaluate("document.querySelector('.bar').getBoundingClientRect().width") > 300
    assert len(browser.texts(".latencies rect:not(.track)")) == 16


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("page", PAGES)
def test_each_page_fits_and_stands_alone(
    browser: Browser, site: str, page: str, screen: str
) -> None:
    browser.resize(*SCREENS[screen])
    browser.visit(site + PAGES[page])
    assert browser.evaluate("document.documentElement.scrollWidth") <= SCREENS[screen][0]
    fetched = browser.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {f"{site}style.css"} <= set(fetched) <= {f"{site}style.css", f"{site}icon.svg"}
    assert browser.complaints() == []
    if folder := os.environ.get("FONDS_SCREENSHOTS"):
        browser.screenshot(Path(folder) / f"{page}-{screen}.png")
