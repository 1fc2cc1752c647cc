"""The pages of `plot --html`, in a real browser."""

import io
import itertools
import shutil
import statistics

import numpy as np
import pytest
from matplotlib.image import imread

import hgnn_dist
from tests.samples import slow, train

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
BIG = 2**63 - 1000  # ids that a JavaScript number would round
LONG = "Taxon 300 " + "é" * 5000
NAMES = {  # and how each is shown, where that differs
    "</script><script>window.ran = 1</script>": None,
    '<img src=x onerror="window.ran = 1"><!--': None,
    'it\'s "quoted" \\ &amp; $script ${x} (a+[': None,
    "🐕 犬  كلب: two spaces": None,
    "bell\a nul\0 line\nback\u202ewards": "bell\\x07 nul\\x00 line\\nback\\u202ewards",
}


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(f"no browser is on PATH: none of {', '.join(BROWSERS)}")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )


class Visitor:
    """Uses a page as a person would, and reads what was last drawn."""

    def __init__(self, page):
        self.page = page

    def rest(self):
        self.page.wait_for_selector("#disk[aria-busy=false]")

    def press(self, key):
        self.page.keyboard.press(key)
        self.rest()

    def click(self, selector):
        self.page.click(selector)
        self.rest()

    def find(self, query):
        self.page.fill("#search", query)
        self.press("Enter")

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def facts(self, box="#details"):
        return dict(zip(self.texts(f"{box} dt"), self.texts(f"{box} dd"), strict=True))

    def points(self):
        """Each dot's place in the unit disk, by id."""
        dots, width, height, radius = self.page.evaluate("""() => {
          const { dots, pen, scene } = explorer.painter;
          const places = dots.map((it) => [scene.ids[it.node], it.x, it.y]);
          return [places, pen.width, pen.height, pen.radius];
        }""")
        self._origin = complex(
            self.page.locator("#disk").bounding_box()["x"] + width / 2, height / 2
        )
        self.radius = radius
        return {key: complex(x - width / 2, y - height / 2) / radius for key, x, y in dots}

    def point_at(self, point):
        pixel = self._origin + self.radius * point
        self.page.mouse.move(pixel.real, pixel.imag)

    def labels(self):
        return self.page.evaluate("() => explorer.painter.labels.placed")


@pytest.fixture
def visit(browser):
    """Open a file. Afterwards, check that nothing else was requested and nothing was logged."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(file, motion="reduce"):
        page = context.new_page()
        page.emulate_media(reduced_motion=motion)
        page.on("request", lambda it: it.url == file.as_uri() or trouble.append(it.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        page.goto(file.as_uri())
        (visitor := Visitor(page)).rest()
        return visitor

    yield open_page
    context.close()
    assert trouble == []


def page_of(run):
    hgnn_dist.plot(run, html=run / "page.html")
    return run / "page.html"


@pytest.fixture(scope="module")
def taxonomy(hierarchy_run):
    """Node n is under (n - 1) // 4, node 30 also under 4, and the last ones have odd names."""
    count = 341
    parents = [[], *([BIG + (n - 1) // 4] for n in range(1, count))]
    parents[30].append(BIG + 4)
    names = [*(f"Taxon {n}" for n in range(count - len(NAMES))), *NAMES]
    names[300] = LONG
    labels = [f"<b>{n % 3}</b>" for n in range(count)]
    ids = [BIG + n for n in range(count)]
    run = hierarchy_run(id=ids, parent=parents, name=names, label=labels)
    return page_of(run.rename(run.with_name("<i>$title")))


def distance(a, b):
    return 2 * np.arctanh(abs(a - b) / abs(1 - a.conjugate() * b))


def test_search_centres_a_node_smoothly_and_shows_its_relatives(visit, taxonomy):
    visitor, key = visit(taxonomy, motion="no-preference"), str(BIG + 30)
    visitor.page.fill("#search", "taxon 30")
    visitor.page.wait_for_selector("#results")
    assert visitor.texts("#results span")[:3] == ["Taxon 30", LONG[:3999] + "…", "Taxon 301"]
    start = visitor.points()[key]
    visitor.press("Enter")
    assert abs(start) > 0.8
    assert abs(visitor.points()[key]) < 1e-9
    assert visitor.facts().items() >= {"id": key, "depth": "3", "children": "4"}.items()
    assert visitor.texts("#path span") == ["Taxon 7", "Taxon 1", "Taxon 0"]
    assert visitor.texts("#parents span") == ["Taxon 4"]
    assert {"Taxon 30", "Taxon 7", "Taxon 4"} <= {it["text"] for it in visitor.labels()}

    journey = visitor.page.evaluate("""() => {
      const { view } = explorer;
      view.travelTo(0, 0, false);
      return Array.from({ length: 125 }, (_, i) => {
        view.advance(16 * i);
        return view.frameOf(0).distance;
      });
    }""")
    assert journey[-1] == 0
    assert -journey[0] / 20 < np.diff(journey).min() <= np.diff(journey).max() < 1e-9
    visitor.click("#path >> text=Taxon 1")
    assert abs(visitor.points()[str(BIG + 1)]) < 1e-9
    visitor.page.fill("#search", "no such thing")
    visitor.press("Enter")
    assert visitor.texts("#results") == ["No match"]


def test_the_pointer_hovers_clicks_and_drags_by_isometries(visit, taxonomy):
    visitor = visit(taxonomy)
    before, mouse, (a, b) = visitor.points(), visitor.page.mouse, (str(BIG + 2), str(BIG + 13))
    visitor.point_at(before[a])
    assert visitor.texts("#tip .name") == ["Taxon 2"]
    assert visitor.facts("#tip").items() >= {"id": a, "label": "<b>2</b>", "depth": "1"}.items()
    mouse.down()
    visitor.point_at(0.3 - 0.2j)
    mouse.up()
    visitor.rest()
    dragged = visitor.points()
    assert dragged[a] == pytest.approx(0.3 - 0.2j, abs=0.01)
    visitor.point_at(dragged[b])
    mouse.down()
    mouse.up()
    visitor.rest()
    clicked = visitor.points()
    assert abs(clicked[b]) < 1e-9
    for after in (dragged, clicked):
        assert distance(after[a], after[b]) == pytest.approx(distance(before[a], before[b]))


def test_the_keyboard_walks_the_tree_and_labels_never_overlap(visit, taxonomy):
    visitor = visit(taxonomy)
    keys = {"ArrowRight": 1, "ArrowDown": 2, "ArrowUp": 1, "ArrowLeft": 0}
    for key, node in [*keys.items(), ("ArrowRight", 1), ("ArrowUp", 4), ("Home", 0)]:
        visitor.press(key)
        assert visitor.facts()["id"] == str(BIG + node)
        labels = visitor.labels()
        assert len(labels) > 15
        for a, b in itertools.combinations(labels, 2):
            assert any(
                a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at]
                for at, size in (("x", "width"), ("y", "height"))
            )
    visitor.press("/")
    visitor.page.keyboard.type("taxon 12")
    visitor.press("ArrowDown")
    visitor.press("Enter")
    assert visitor.texts("#details .name") == ["Taxon 120"]


def test_names_and_ids_stay_text(visit, taxonomy):
    visitor = visit(taxonomy)
    for node, (name, shown) in enumerate(NAMES.items(), 341 - len(NAMES)):
        visitor.find(name[:4] if shown else name)
        assert visitor.texts("#details .name") == [shown or name]
        assert visitor.facts()["id"] == str(BIG + node)
        assert visitor.labels()[0]["text"][:30] == (shown or name)[:30]
    assert visitor.page.title() == visitor.texts("h1")[0] == "<i>$title"
    assert sorted(visitor.texts("#legend span")) == ["<b>0</b>", "<b>1</b>", "<b>2</b>"]
    assert visitor.page.evaluate("() => window.ran") is None
    assert visitor.page.locator("img, b, h1 i").count() == 0


def test_branches_have_their_own_colours_in_either_theme(visit, taxonomy):
    visitor = visit(taxonomy)
    visitor.page.select_option("#colouring", "branch")
    assert visitor.texts("#legend span") == [f"Taxon {n}" for n in (1, 2, 3, 4)]
    grounds = []
    for theme in ("light", "dark"):
        visitor.page.emulate_media(color_scheme=theme)
        visitor.page.evaluate("() => new Promise(requestAnimationFrame)")
        visitor.rest()
        image = imread(io.BytesIO(visitor.page.locator("#disk").screenshot()))
        points, (height, width, _) = visitor.points(), image.shape
        spots = np.array([-0.1, *(points[str(BIG + n)] for n in (1, 2, 3, 4))]) * visitor.radius
        ground, *pixels = image[
            (spots.imag + height / 2).astype(int), (spots.real + width / 2).astype(int)
        ]
        assert len({tuple(it) for it in [ground, *pixels]}) == 5
        grounds.append(ground[0])
    assert grounds[0] > 0.8 > 0.2 > grounds[1]


@slow
def test_a_forest_with_a_deep_and_a_wide_tree_is_exact_far_from_its_roots(visit, hierarchy_run):
    deep, wide = 10_000, 3_000
    parents = [None, *range(deep), None, *[deep + 1] * wide]
    visitor = visit(page_of(hierarchy_run(id=list(range(len(parents))), parent=parents)))
    assert visitor.texts("#children span") == ["0", str(deep + 1)]
    visitor.find("9990")
    assert visitor.facts()["depth"] == "9,990"
    points = visitor.points()
    assert [points[str(9990 + n)] for n in range(-5, 6)] == pytest.approx(
        np.tanh(0.75 * np.arange(-5, 6) / 2).tolist(), abs=1e-6
    )
    assert visitor.texts("#path button")[100] == "… 9,790 more"
    visitor.click("#path button >> nth=-1")
    assert visitor.facts()["id"] == "0"
    visitor.find("12000")  # its parent is far below a pixel, and its siblings are near
    points = visitor.points()
    assert abs(points["12000"]) < 1e-9
    assert all(0.1 < abs(points[it]) < 0.3 for it in ("11999", "12001"))
    assert len(points) < 500


def test_another_runs_page_starts_as_its_disk_picture(visit, tmp_path):
    train(tmp_path / "run", {"train.epochs": 1})
    visitor = visit(page_of(tmp_path / "run"))
    points = visitor.points()
    drawn = np.array(hgnn_dist.plot(tmp_path / "run").axes[0].collections[1].get_offsets())
    shown = np.conj(list(points.values()))  # a canvas counts downward
    assert len(shown) == len(drawn)
    assert np.abs((drawn @ [1, 1j])[:, None] - shown).min(axis=1).max() < 1e-5
    visitor.find("17")
    assert abs(visitor.points()["17"]) < 1e-9
    assert visitor.texts("#neighbours span")


@slow
@pytest.mark.parametrize("shape", ["bushy", "star"])
def test_a_hundred_thousand_nodes_open_and_move_quickly(visit, hierarchy_run, shape):
    count, rng = 100_001, np.random.default_rng(0)
    parents = (rng.random(count) * np.arange(count) / 3).astype(int) * (shape == "bushy")
    words = ["".join(it) for it in rng.choice(list("abcdefghijklmnop"), (5000, 8))]
    names = [" ".join(it) for it in rng.choice(words, (count, 3))]
    file = page_of(hierarchy_run(id=np.arange(count), parent=parents, name=names))
    assert file.stat().st_size < 4e6
    visitor = visit(file)
    visitor.find(names[77_777])
    assert abs(visitor.points()["77777"]) < 1e-9
    milliseconds = visitor.page.evaluate("""() => {
      const { view, painter } = explorer;
      view.travelTo(5, 0, false);
      return Array.from({ length: 60 }, (_, i) => {
        const start = performance.now();
        view.advance(16 * i);
        painter.paint(5, true);
        return performance.now() - start;
      });
    }""")
    assert statistics.median(milliseconds) < 50
