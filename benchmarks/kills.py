"""Kill workers, drivers and whole nodes at random moments. Compare each run with an unbroken one.

Each task is run on one worker and on two. The result of each such scenario is kept, so a second
call goes on with those that are missing or have failed. It needs Linux and root, for two nodes.
"""

import argparse
import json
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from killing import stacks
from killing.scenario import VICTIMS, try_scenario
from killing.tasks import TASKS
from report import say, table
from two_nodes import obstacle

SHARE_ON_RAY = 0.21  # Ray's workers take five times as long to start again as a lone one


def shares(kills: int, on_ray: int) -> dict[tuple[str, int], int]:
    """Divide the kills among the scenarios, by task and workers."""
    return {
        (task, workers): len(range(at, total, len(TASKS)))
        for at, task in enumerate(TASKS)
        for workers, total in ((1, kills - on_ray), (2, on_ray))
    }


def run_in_turn(scenarios: dict[tuple[str, int], int], seed: int, out: Path) -> dict:
    results = {}
    for (task, workers), kills in scenarios.items():
        file = out / f"{task}-{workers}.kills-{kills}.seed-{seed}.json"
        result = json.loads(file.read_text()) if file.exists() else None
        if not result or result["failure"]:
            result = try_scenario(task, workers, kills, seed, out)
            file.write_text(json.dumps(result))
        made = f"{len(result['kills'])} kills in {result['seconds']:.0f} s"
        print(f"{task} on {workers}: {made}, {result['failure'] or 'the same'}", flush=True)
        results[task, workers] = result
    return results


def report(results: dict[tuple[str, int], dict]) -> None:
    kills = [{"task": task, **it} for (task, _), each in results.items() for it in each["kills"]]
    phases = [stacks.START_UP, *reversed(stacks.PHASES), stacks.WRITING]
    print()
    for key, names in (("task", TASKS), ("phase", phases)):
        made = Counter((it[key], it["victim"]) for it in kills)
        rows = [[name, *(made[name, victim] for victim in VICTIMS)] for name in names]
        table([key.capitalize(), *map(str.capitalize, VICTIMS)], rows)
    for (task, workers), result in results.items():
        if result["failure"]:
            say(f"FAILED: {task} on {workers} worker(s): {result['failure']}")
    if any(it["failure"] for it in results.values()):
        raise SystemExit(1)
    say(
        f"After {len(kills)} kills, every run's weights, moments, tables and scores equal an "
        "unbroken run's bit for bit, its curves have the same steps, and none hung."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"of {', '.join(TASKS)}; by default all")
    parser.add_argument("--kills", type=int, default=200, help="over all tasks, named or not")
    parser.add_argument("--on-ray", type=int, help="those of them in runs of two workers")
    parser.add_argument("--workers", type=int, choices=[1, 2], help="by default both, side by side")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/kills"), help="results and logs")
    given = parser.parse_args()
    if unknown := set(given.tasks) - set(TASKS):
        parser.error(f"there is no task {unknown.pop()!r}.")
    if reason := obstacle():
        parser.error(f"{reason}.")
    given.out.mkdir(parents=True, exist_ok=True)
    on_ray = round(SHARE_ON_RAY * given.kills) if given.on_ray is None else given.on_ray
    named, planned = given.tasks or TASKS, shares(given.kills, min(on_ray, given.kills))
    chosen = {it: kills for it, kills in planned.items() if kills and it[0] in named}
    with ProcessPoolExecutor(2) as pool:
        lanes = [
            pool.submit(
                run_in_turn,
                {it: kills for it, kills in chosen.items() if it[1] == workers},
                given.seed,
                given.out.resolve(),
            )
            for workers in ([given.workers] if given.workers else [1, 2])
        ]
    report({it: result for lane in lanes for it, result in lane.result().items()})


if __name__ == "__main__":
    main()
