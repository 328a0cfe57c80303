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

    def titles_of(self, function: str) -> list[str]:
        return list(self.page.each(f"{FRAMES}[title^='{function}:']", "title"))

    def is_in_view(self, selector: str) -> bool:
        """Whether all that it selects can be seen, with nothing on top."""
        seen = """contains(document.elementFromPoint(
            element.getBoundingClientRect().right - 2, element.getBoundingClientRect().top + 4))"""
        return set(self.page.each(selector, seen)) == {True}

    def test_every_page_loads_and_fits_its_window(self) -> None:
        for name in ("demo", "errors", "patterns", "shapes", "empty", "merged", "spike", "large",
                     "holders", "mapped"):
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
        self.assertEqual(page.each("#flame-matches"), ["Matched 3,000 allocations, 59.5%"])
        self.assertEqual(page.each(f"{FRAMES}.lead")[-1], "main")

    def test_a_search_goes_to_each_match_however_narrow(self) -> None:
        page = self.open("patterns")
        page.press("/", *"xmalloc")
        amounts = []
        for position in (1, 2, 1):
            self.assertEqual(page.each("#flame-position"), [f"{position} of 2"])
            self.assertEqual(page.each(f"{FRAMES}.current"), ["xmalloc"])
            amounts.append(page.each("#flame-detail b")[0])
            page.press("Enter")
        self.assertEqual(amounts, ["976.6 KiB, 95.2%", "48.8 KiB, 4.8%", "976.6 KiB, 95.2%"])
        page.click("#flame-weight button:nth-child(2)")
        page.press("Escape")
        self.assertEqual(self.width_of("build_text"), 0)
        page.press("/", *"build_text")
        self.assertEqual(page.each(f"{FRAMES}.current"), ["build_text"])
        self.assertTrue(self.is_in_view(f"{FRAMES}.current"))

    def test_a_search_counts_frames_too_narrow_to_draw(self) -> None:
        page = self.open("large")
        page.click("#flame-weight button:nth-child(3)")
        page.press("/", *"left")
        self.assertEqual(page.each("#flame-matches"), ["Matched 65,535 allocations, 100.0%"])
        self.assertEqual(page.each("#flame-position"), ["1 of 16"])

    def test_stacks_that_do_not_fit_still_count(self) -> None:
        page = self.open("large")
        page.click("#flame-weight button:last-child")
        self.assertIn("did not fit", page.each("#flame-note")[0])
        self.assertEqual(self.titles_of("main"), ["main: 512.0 KiB, 100.0%"])
        page.click("#flame-direction button:last-child")
        self.assertEqual(self.titles_of("branch")[0], "branch: 512.0 KiB, 100.0%")

    def test_each_row_leads_to_its_callers_with_the_same_figure(self) -> None:
        for name in ("patterns", "spike"):
            page = self.open(name)
            page.click("#site-table th:nth-child(4)")
            for row in range(1, len(page.each(SITES)) + 1):
                cells = f"#site-table tbody tr:nth-child({row})"
                page.click(f"{cells} a")
                self.assertEqual(page.each("#flame-detail .name"), page.each(f"{cells} .name"))
                self.assertEqual(page.each("#flame-detail .place"), page.each(f"{cells} .place"))
                self.assertEqual(page.each("#flame-detail b")[0].split(", ")[0],
                                 page.each(f"{cells} td:nth-child(4)")[0])
        page = self.open("patterns")
        page.click("#site-table tbody tr:first-child a")
        self.assertEqual(page.each(FRAMES)[:3], ["all", "spike", "main"])

    def test_escape_resets_from_anywhere(self) -> None:
        page = self.open("patterns")
        page.click(f"{FRAMES}[title^='remember:']")
        page.press("/", *"main")
        page.click("#sites h2")
        page.press("Escape")
        self.assertGreater(self.width_of("spike"), 0)
        self.assertEqual(page.each(f"{FRAMES}.match") + page.each("#flame-search", "value"), [""])

    def test_the_focused_frame_stays_named(self) -> None:
        page = self.open("large", 400)
        page.click(f"{FRAMES}[title^='main:']")
        page.press(*["ArrowDown"] * 10)
        page.call("Input.dispatchMouseEvent", type="mouseMoved", x=1, y=1)
        page.each(f"{FRAMES}:focus", "scrollIntoView()")
        self.assertEqual(page.each("#flame-detail .name"), ["left"])
        self.assertTrue(self.is_in_view("#flame-detail .name"))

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

    def test_the_timeline_draws_a_spike_that_takes_no_time(self) -> None:
        page = self.open("spike")
        self.assertEqual(page.each("#timeline-axis [aria-pressed=true]"), ["By time"])
        [x] = page.each("circle.peak", "cx.baseVal.value")
        hits = [any(page.each(".area", f"isPointInFill(new DOMPoint({x + offset}, 35))"))
                for offset in (-9, -1, 1, 9)]
        self.assertEqual((hits[0], hits[1] or hits[2], hits[3]), (False, True, False))

    def test_mapped_and_resident_bytes_are_drawn_over_the_heap(self) -> None:
        page = self.open("mapped")
        self.assertEqual(page.each(".line", "classList[1]"), ["resident", "mapped"])
        page.each("#timeline-chart", "focus()")
        page.press("End")
        self.assertEqual(page.each("#timeline-legend li b")[-2:], ["3.0 MiB", "2.0 MiB"])
        self.assertEqual(page.each("#footprint .name"), ["grow_arena"])
        page.click("#timeline-scope button:first-child")
        self.assertEqual(page.each(".line"), [])

    def test_the_legend_is_ordered_by_size_at_each_moment(self) -> None:
        page = self.open("spike")
        self.assertEqual(page.each("#timeline-legend li b"), ["97.7 KiB", "2.9 KiB", "1,000 B"])
        page.each("#timeline-chart", "focus()")
        page.press("End")
        self.assertEqual(page.each("#timeline-legend li b"), ["1,001 B", "0 B", "0 B"])

    def test_sites_sort_by_name_and_line_and_long_paths_keep_their_end(self) -> None:
        for width in (400, 1280):
            page = self.open("spike", width)
            page.click("#site-table th:first-child")
            places = [place.rsplit("/")[-1] for place in page.each("#site-table .place")]
            self.assertEqual(places, ["table.c:9", "table.c:10", "table.c:1"])
            self.assertTrue(self.is_in_view("#site-table .place bdi"))

    def test_a_narrow_window_shows_the_navigation_and_the_damage(self) -> None:
        page = self.open("demo", 400)
        self.assertTrue(self.is_in_view("nav a"))
        for finding in ("#finding-1", "#finding-3"):
            page.each(f"{finding} .damage", "scrollIntoView()")
            self.assertTrue(self.is_in_view(f"{finding} .cell.hit"))

    def test_a_finding_links_to_itself(self) -> None:
        page = self.open("demo")
        page.click("#finding-4 .number")
        self.assertEqual(page.each(":target", "id"), ["finding-4"])

    def test_a_merged_report_is_headed_by_a_process_with_findings(self) -> None:
        [heading] = self.open("merged").each(".program")
        self.assertRegex(heading, "^2 processes; the first finding is in ./app")
        self.assertEqual(self.page.each("#run tbody td:last-child"), ["3", "0"])

    def test_zero_and_not_measured_differ(self) -> None:
        self.assertEqual(self.open("empty").each(".figures b")[:2], ["0", "0 B"])
        self.assertEqual(self.page.each("#run td")[-2:], ["0 B", "0"])
        self.assertEqual(set(self.open("static").each(".figures b")), {"not measured"})
        self.assertEqual(self.page.each("#run td")[-4:], ["not measured"] * 4)

    def test_holders_and_their_growth_are_listed_and_filtered(self) -> None:
        page = self.open("holders")
        self.assertEqual(page.each("#holders h2"), [
            "Who keeps the memory alive at snapshot 2",
            "Which holders grew from snapshot 1 to snapshot 2",
        ])
        self.assertEqual(page.each(".holder b")[0], "global server.cache")
        page.click("#holder-search")
        page.press(*"scratch")
        self.assertEqual(page.each(".holder b"), ["thread-local scratch of the main thread"])
        self.assertEqual(page.each("#holders td.amount")[::2], ["4.9 KiB", "1"])
        self.assertIn("--holders=always", self.open("spike").each("#holders")[0])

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
