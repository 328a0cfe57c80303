"""Run by tests/html_test.c, in a folder where it has made the pages."""
import unittest
from contextlib import ExitStack
from pathlib import Path

from .chromium import Page, chromium

HOSTILE = "</script><!--<img src=x onerror=alert(1)>&lt;{{data}}"
FRAMES = "#flame-graph button"
SITES = "#site-table tbody .name"


class PageTest(unittest.TestCase):
    page: Page

    @classmethod
    def setUpClass(cls) -> None:
        stack = ExitStack()
        cls.page = stack.enter_context(chromium())
        cls.addClassCleanup(stack.close)

    def tearDown(self) -> None:
        self.assertEqual(self.page.problems(), [])

    def open(self, name: str, width: int = 1280, theme: str = "light") -> Page:
        self.page.open(Path(f"{name}.html"), width, theme=theme)
        return self.page

    def width_of(self, function: str) -> int:
        widths = self.page.each(f"{FRAMES}[title^='{function}:']", "offsetWidth")
        return int(sum(widths))

    def test_every_page_loads_and_fits_its_window(self) -> None:
        for name in ("demo", "errors", "patterns", "shapes", "empty", "merged", "large"):
            for width in (360, 1280):
                with self.subTest(name=name, width=width):
                    page = self.open(name, width)
                    page.each("details", "open = true")
                    self.assertRegex(page.each("h1")[0], "^(pass|fail) ")
                    self.assertLessEqual(page.each("html", "scrollWidth")[0], width)
                    self.assertNotRegex(page.each("main")[0], "NaN|undefined|null|Infinity")
                    self.assertEqual(page.problems(), [])

    def test_a_finding_shows_its_line_and_its_damage(self) -> None:
        page = self.open("demo")
        self.assertEqual(page.each("h1"), ["fail 3 heap errors, 4 bytes leaked in 1 block"])
        self.assertIn("strcpy(copy, name)", page.each("#finding-1 .here")[0])
        self.assertEqual(len(page.each("#finding-1 .block .cell")), 5)
        self.assertEqual(page.each("#finding-1 .guard .hit", "title"), ["byte 5"])
        self.assertEqual(page.each("#finding-3 .block .hit", "title")[0], "byte 16")
        page.click("#finding-search")
        page.press(*"strdup")
        self.assertEqual(page.each(".finding", "id"), ["finding-4"])

    def test_a_tree_and_a_ring_are_drawn(self) -> None:
        page = self.open("shapes")
        self.assertEqual(page.each("#finding-1 .shape text"), list("7643521"))
        self.assertEqual(page.each("#finding-1 .root"), ["7"])
        self.assertEqual(page.each(".shape .back", "closest('.finding').id"), ["finding-2"])
        self.assertEqual(page.each("#finding-2 .links a", "hash"), ["#finding-3"])

    def test_a_click_zooms(self) -> None:
        page = self.open("patterns")
        self.assertLess(self.width_of("remember"), self.width_of("all") / 10)
        page.click(f"{FRAMES}[title^='remember:']")
        self.assertEqual(self.width_of("remember"), self.width_of("all"))
        self.assertEqual(self.width_of("spike"), 0)
        page.click("#flame-reset")
        self.assertGreater(self.width_of("spike"), 0)

    def test_keys_move_and_zoom(self) -> None:
        page = self.open("patterns")
        page.click(f"{FRAMES}[title^='main:']")
        page.press("ArrowDown", "ArrowRight", "Enter")
        self.assertEqual(self.width_of("remember"), self.width_of("all"))
        page.press("Escape")
        self.assertGreater(self.width_of("spike"), 0)

    def test_a_search_marks_frames_and_adds_them_up(self) -> None:
        page = self.open("patterns")
        page.click("#flame-weight button:nth-child(3)")
        page.press("/", *"CHURN")
        self.assertEqual(page.each(f"{FRAMES}.match"), ["churn"])
        self.assertEqual(page.each("#flame-matches"), ["3,000 allocations matched, 59.5%"])

    def test_the_table_sorts_and_filters(self) -> None:
        page = self.open("patterns")
        self.assertEqual(page.each(SITES)[0], "spike")
        page.click("#site-table th:nth-child(3)")
        self.assertEqual(page.each(SITES)[0], "churn")
        page.press("Enter")
        self.assertEqual(page.each(SITES)[-1], "churn")
        page.click("#site-search")
        page.press(*"build")
        self.assertEqual(page.each(SITES), ["build_text"])

    def test_the_timeline_marks_a_peak_that_lasts_one_event(self) -> None:
        page = self.open("patterns")
        self.assertEqual(page.each("text.peak"), ["peak 1.0 MiB"])
        self.assertEqual(page.each("#timeline-legend .name")[:2], ["spike", "remember"])
        self.assertEqual(page.each("#timeline-legend li b")[:2], ["976.6 KiB", "48.8 KiB"])
        page.each("#timeline-chart", "focus()")
        page.press("End")
        self.assertEqual(page.each("#timeline-legend h3 b"), ["0 B"])

    def test_the_theme_follows_the_system_and_the_button(self) -> None:
        background = "getComputedStyle(document.documentElement).backgroundColor"
        light = self.open("demo").evaluate(background)
        page = self.open("demo", theme="dark")
        self.assertNotEqual(page.evaluate(background), light)
        page.click("#theme")
        self.assertEqual(page.evaluate(background), light)

    def test_hostile_names_stay_text(self) -> None:
        page = self.open("hostile")
        for place in (".stack .name", FRAMES, ".program", "#run td", ".source"):
            self.assertIn(HOSTILE, "".join(page.each(place)), place)
        self.assertEqual(page.each("img"), [])

    def test_without_scripts_the_text_report_shows(self) -> None:
        self.page.call("Emulation.setScriptExecutionDisabled", value=True)
        self.addCleanup(self.page.call, "Emulation.setScriptExecutionDisabled", value=False)
        [text] = self.open("hostile").each("body", "innerText")
        self.assertIn("FAIL: 7 bytes leaked", text)
        self.assertIn(HOSTILE, text)
