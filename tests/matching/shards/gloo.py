"""Workers on gloo ranks, in the place of Ray's."""

import itertools
import threading


def relayed(group, work, stop_after):
    messages = []
    if stop_after and group.rank == 1:
        threading.Timer(stop_after, group.stop.set).start()
    work(group, messages.append)
    group.stop.clear()
    return messages


def on_gloo(ranks, monkeypatch):
    """Run the workers on gloo ranks, and cut even a small target into pieces."""
    settings = {"stop_after": None}

    def on_ranks(self, work, on_message, graceful_stop=False):
        for message in itertools.chain(*ranks(self.count, relayed, work, settings["stop_after"])):
            on_message(message)

    monkeypatch.setattr("hgnn_dist.launch.workers.RayWorkers.run", on_ranks)
    monkeypatch.setattr("hgnn_dist.matching.shards.plan.LEAST_PIECE", 0)
    return settings
