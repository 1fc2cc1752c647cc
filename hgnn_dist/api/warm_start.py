"""The driver's side of `train.init_from`: what a new run inherits, and whether the weights fit."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hgnn_dist.config import registry, settings
from hgnn_dist.config.arguments import as_words
from hgnn_dist.config.schema import Config
from hgnn_dist.config.settings import Setting
from hgnn_dist.errors import InputError
from hgnn_dist.runs.checkpoint import best_weights, load
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder

if TYPE_CHECKING:
    import numpy as np

    from hgnn_dist.datasets.reading import Reading
    from hgnn_dist.store.store import Store

log = logging.getLogger(__name__)

NOT_INHERITED = ("cluster.", "output.", "train.epochs", "train.init_from")
OF_THE_DECODER = ("model.classifier", "model.decoder", "model.fermi_dirac_")
# The model's keys that neither shape its weights nor change what they mean.
FREE = (
    "model.dropout",
    "model.kernels",
    "model.bfloat16",
    "model.curvature",
    "model.train_curvature",
    "model.fermi_dirac_",
)
SPLIT_KEYS = ("split_seed", "split_by", "node_split", "edge_split", "stable_split", "reconstruct")
SHARE_OF_EPOCHS = 4  # a new run's default number is divided by this


class EarlierRun:
    """The run that `train.init_from` names.

    Raises:
        InputError: If it is not a run with weights that another can start from.
    """

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        try:
            run.check_trained()
            self._number, saved = run.checkpoints.newest(log.debug)
            best_weights(run, saved)
        except InputError as error:
            raise InputError(f"train.init_from: {error}") from None
        self._config, self._info = run.saved_config(), run.data_info()
        self._check_task(self._config.task)

    def _refuse(self, reason: str) -> InputError:
        return InputError(f"train.init_from={self.run}: {reason}")

    def _check_task(self, task: str) -> None:
        tasks = {task, self._config.task}
        if "hierarchy" in tasks:
            raise self._refuse(
                "a hierarchy's points are constructed from its edges, and not trained from a "
                "start. Train the new run without that key."
            )
        if len({registry.task(it).model_config for it in tasks}) > 1:
            raise self._refuse(f"its model for task={self._config.task} is none for task={task}.")

    def inherited(self, given: Mapping[str, Setting]) -> dict[str, Setting]:
        """Return its settings that are the defaults of a new run, which is `given` these."""
        config = self._config
        task, name = given.get("task", Setting(config.task)), given.get("model.name")
        registry.task(*task)
        self._check_task(task.value)
        if name and name.value != config.model.name:
            raise self._refuse(f"it has model.name={config.model.name}, and not {name.value}.")
        left_out: tuple[str, ...] = NOT_INHERITED
        if task.value != config.task:
            left_out += ("train.", "data.columns.numeric_label", *OF_THE_DECODER)
        elif not config.train.freeze_encoder:  # or a link phase would undo what labels taught
            left_out += ("train.pretrain_",)
        if task.value != "link_prediction" and left_out != NOT_INHERITED:
            left_out += ("data.reconstruct",)  # which was for the link phase
        # Of the keys that came after it, only the split must stay as it was.
        own = {*settings.flatten(self.run.recorded("config")), "data.stable_split"}
        own -= {*self._info.fitted_keys}  # which are chosen anew for the new graph
        if config.train.metric == "auto":
            own.discard("train.metric")
        saved = self.run.saved_settings().items()
        return {key: it for key, it in saved if key in own and not key.startswith(left_out)}

    def reading(self, config: Config) -> "Reading":
        """Return the way to read the new graph, so that its features mean what they did."""
        from hgnn_dist.datasets.reading import Reading

        unused = registry.task(config.task).exact_graph or config.model.inputs == "degree"
        return Reading(self._info.reader_version, None if unused else self._info.encoding)

    def check_settings(self, config: Config) -> None:
        before, free = settings.as_dict(self._config), tuple[str, ...](FREE)
        if config.task != self._config.task:
            free += OF_THE_DECODER
        for key, value in settings.as_dict(config).items():
            if key.startswith("model.") and not key.startswith(free) and value != before[key]:
                raise self._refuse(
                    f"its weights are for {as_words({key: before[key]})}, and not for "
                    f"{as_words({key: value})}."
                )

    def check_data(self, config: Config, info: DataInfo) -> None:
        """Refuse a graph that gives the model other inputs, or needs other outputs."""
        from hgnn_dist.tasks.task import needs_attributes

        was, name, model = self._info, config.data.path, config.model
        exact = registry.task(config.task).exact_graph
        only_table = was.table and info.table and not getattr(model, "needs_features", False)
        reads_features = not (exact or model.inputs == "degree" or only_table)
        if reads_features and was.num_features != info.num_features:
            raise self._refuse(
                f"it was trained on {was.num_features:,} feature(s) a node, and {name} has "
                f"{info.num_features:,}."
            )
        typed = exact or needs_attributes(config) or model.decoder == "relations"
        if typed and was.directed != info.directed:
            raise self._refuse(f"its graph and {name} differ in whether edges have a direction.")
        outputs = [
            it.model.classifier == "none" and list(map(str, data.classes))
            for it, data in ((self._config, was), (config, info))
        ]
        if outputs[0] != outputs[1]:
            raise self._refuse(
                "with model.classifier=none the last layer has a row for each class, so both runs "
                "need that key and the same classes."
            )
        if was.table and was.fingerprint != info.fingerprint and not self._store():
            shard = self.run.checkpoints.shard(self._number, 0)
            if "names" not in load(shard, shard=True):
                raise self._refuse(
                    f"only its store {was.store} told which node each point belongs to, and that "
                    "is gone. Put it back, or train without that key."
                )

    def shortened(self, config: Config) -> Config:
        """Return the settings with fewer epochs, unless there is a new decoder to learn."""
        if config.task != self._config.task:
            return config
        epochs = max(config.train.epochs // SHARE_OF_EPOCHS, 1)
        return config.model_copy(
            update={"train": config.train.model_copy(update={"epochs": epochs})}
        )

    def notes(self, config: Config, info: DataInfo, store: "Store") -> Iterator[str]:
        """Say what is new, and whether the earlier run was trained on what this one scores."""
        from hgnn_dist.datasets.readers.header import format_names

        for kind, field in (("Labels of nodes", "classes"), ("Labels of edges", "edge_classes")):
            known = set(map(str, getattr(self._info, field)))
            if new := [it for it in map(str, getattr(info, field)) if it not in known]:
                yield f"{kind} that {self.run} lacks: {format_names(new)}."
        if leak := self._leak(config, info, store):
            remedy = " A run that starts afresh has a split that lasts as the graph grows."
            shuffled = not self._config.data.stable_split
            yield f"{leak}, so the scores will flatter this run.{remedy * shuffled}"

    def _store(self) -> "Store | None":
        from hgnn_dist.partitioning.cache import reopened

        return reopened(Path(self._info.store), self._info.fingerprint, 1, False)

    def _leak(self, config: Config, info: DataInfo, store: "Store") -> str:
        import numpy as np

        on_links = config.task == "link_prediction"
        if (old := self._store()) and not registry.task(config.task).exact_graph:
            if self._config.task == "link_prediction" and not on_links:
                return ""  # it saw no labels
            with suppress(InputError):  # a host of a sharded run may lack partitions
                every = self._config.task != "link_prediction" and on_links  # all edges were seen
                seen = _examples(old, on_links, ("train", "val", "test") if every else ("train",))
                held = _examples(store, on_links, ("val", "test"))
                count = 0 if config.data.reconstruct else np.isin(held, seen).sum()
                kind = "edges" if on_links else "nodes"
                return f"{self.run} was trained on {count:,} of the held-out {kind}" * bool(count)
        before = self._config.data
        same_keys = all(getattr(before, key) == getattr(config.data, key) for key in SPLIT_KEYS)
        lasting = config.data.stable_split and not registry.task(config.task).exact_graph
        if same_keys and (lasting or info.fingerprint == self._info.fingerprint):
            return ""
        return f"{self.run} had another split, and may have been trained on what is now held out"


def _examples(store: "Store", edges: bool, splits: tuple[str, ...]) -> "np.ndarray":
    """Hash the nodes or the edges of some splits by their ids."""
    import numpy as np

    from hgnn_dist.graph.id_hashes import hash_pairs
    from hgnn_dist.store import fields
    from hgnn_dist.store.node_ids import name_hashes

    names, items = name_hashes(store, store.all_parts()), fields.EDGES if edges else fields.NODES
    rows = np.concatenate([store.array(items[split]) for split in splits])
    return hash_pairs(names, rows) if edges else names[rows[:, 0]]
