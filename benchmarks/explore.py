"""The cost of opening, moving and searching pages that `plot --html` wrote, in headless Chromium.

    python benchmarks/explore.py FILE.html ...

Times are CPU milliseconds. Drawing is in software, and counts in "all" but not in "script".
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

VIEWPORT = {"width": 1400, "height": 860}
JOURNEYS = """async () => {
  let frames = 0;
  for (const share of [0.37, 0.02, 0.81, 0.001, 0.55, 0]) {
    explorer.select(Math.floor(share * explorer.scene.count));
    for (; explorer.view.journey; frames++) await new Promise(requestAnimationFrame);
  }
  return frames;
}"""


def measure(page: Page, file: Path) -> str:
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def clocks() -> tuple[float, float]:
        metrics = {
            it["name"]: it["value"] for it in session.send("Performance.getMetrics")["metrics"]
        }
        browser = (it for it in psutil.Process().children(True) if "chrom" in it.name())
        return metrics["ScriptDuration"], sum(sum(it.cpu_times()[:2]) for it in browser)

    def cost(action: Callable[[], int | None]) -> tuple[float, float]:
        before, times = clocks(), action() or 1
        script, whole = (1000 * (b - a) / times for a, b in zip(before, clocks(), strict=True))
        return script, whole

    def open_page() -> None:
        page.goto(file.resolve().as_uri())
        page.wait_for_selector("#disk[aria-busy=false]")

    def search() -> None:
        page.fill("#search", "1")  # which matches very many ids
        page.wait_for_selector("#results")

    opening, frame, searching = cost(open_page), cost(lambda: page.evaluate(JOURNEYS)), cost(search)
    return (
        f"{file.name}: {page.evaluate('() => explorer.scene.count'):,} nodes, "
        f"{file.stat().st_size / 1e6:.1f} MB, open {opening[1]:.0f}, "
        f"frame {frame[0]:.1f} script and {frame[1]:.1f} all, search {searching[1]:.0f}"
    )


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        for name in sys.argv[1:]:
            with chromium.new_page(viewport=VIEWPORT) as tab:
                tab.wait_for_timeout(2000)  # for the browser's own start to end
                print(measure(tab, Path(name)))
