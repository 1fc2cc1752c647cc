"""A step of HGCN beside one of GAT, on a generated tree. It is short, and needs no data set."""

from report import say, table

from speed.grid import TASKS, TURNS, cells, compare, models_for, over_each
from speed.internals import trainer_steps
from speed.peers import PYG, can_run
from speed.setting import TINY, Setting, config_of
from speed.standard import gpu_targets

TREE, OWN_GAT = {"data.path": "sir", "data.sir.nodes": 200_000}, "hgnn-dist's GAT"


def run(setting: Setting) -> None:
    graph, seconds = (TINY, 0.01) if setting.quick else (TREE, 0.5)
    peers, times = [PYG] * can_run(PYG, setting), {}
    for name, task in TASKS.items():
        keys = {**graph, "task": task}
        models = models_for(keys, peers, setting)
        as_gat = config_of(setting.for_run({**keys, "model.name": "gat"}))
        models[OWN_GAT] = trainer_steps(as_gat, setting)
        times[name], _ = compare(models, seconds, setting.device)
    say(
        f"Milliseconds a step on a tree of {graph['data.sir.nodes']:,} nodes, as the median of "
        f"{TURNS} turns. In brackets, HGCN's time over that."
    )
    table(["Task", *models], ([name, *cells(amounts)] for name, amounts in times.items()))
    for name, amounts in times.items() if setting.on_gpu else ():
        gpu_targets(dict(zip(models, over_each(amounts), strict=True)), f"for {name.lower()}")
