"""The causes of a score that means less than it seems to, before and after training."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hgnn_dist.config.schema import Config
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.classes.labels import Labels

FEWEST_SCORED = 30  # nodes in a split
FEWEST_OF_CLASS = 10  # nodes of a class, for its score to say much
RISING = 0.005  # of the validation score, over the last quarter of the epochs
FRACTION = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
REGRESSION = "If they are numbers to predict, set task=node_regression."


def some_of(labels: Sequence[int | str], most: int = 3) -> str:
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + more


def are_numbers(classes: Sequence[int | str]) -> bool:
    return all(FRACTION.fullmatch(str(label).strip()) for label in classes)


def about_source(config: Config, store: Store, reads_features: bool) -> Iterator[str]:
    """Yield the warnings that need only the store's summary."""
    name, classes = config.data.path, store.manifest.classes
    if len(classes) > 2 and are_numbers(classes) and any(float(it) % 1 for it in classes):
        yield (
            f"The labels of {name} have fractions, and are taken as {len(classes):,} classes. "
            + REGRESSION
        )
    sizes = {split: store.count(fields.NODES[split]) for split in SPLITS}
    if small := [f"{it} has {size}" for it, size in sizes.items() if _is_tiny(it, size)]:
        yield (
            f"Too few labelled nodes for the scores to mean much: {', '.join(small)}. Label more "
            "nodes, or compare several values of data.split_seed."
        )
    if reads_features and not store.common.array(fields.FEATURE_RMS).any():
        yield (
            f"The features of {name} are all zero, so the model can learn nothing from them. Check "
            "their columns, or set model.inputs=table or model.inputs=degree."
        )


def _is_tiny(split: str, size: int) -> bool:
    return size < (FEWEST_OF_CLASS if split == "train" else FEWEST_SCORED)


def about_classes(labels: Labels) -> list[str]:
    """Return the warnings about the classes' sizes. This is collective."""
    train, val, test = map(labels.sizes, SPLITS)
    sizes, found = train + val + test, []
    if not labels.several and len(sizes) > 2 and (sizes == 1).sum() > sizes.sum() / 2:
        return [
            f"Most nodes have a label that no other has ({len(sizes):,} classes for "
            f"{sizes.sum():,} nodes), so there is little to learn. Name the column of classes with "
            "data.columns.label." + are_numbers(labels.names) * f" {REGRESSION}"
        ]
    if len(untrained := np.flatnonzero((train == 0) & (sizes > 0))):
        where = " and ".join(it for it, n in (("val", val), ("test", test)) if n[untrained].any())
        found.append(
            f"Classes with no training node, which cannot be learned: "
            f"{some_of([labels.names[it] for it in untrained])}. Their "
            f"{sizes[untrained].sum():,} node(s) in {where} will count as errors."
        )
    rarer = int(sizes.argmin())
    fewest = min(val[rarer], test[rarer])
    if len(sizes) == 2 and fewest < FEWEST_OF_CLASS and labels.count("val") >= FEWEST_SCORED:
        found.append(
            f"Class {labels.names[rarer]!r} has only {val[rarer]} node(s) in val and {test[rarer]} "
            "in test, so its threshold and its scores are largely chance."
        )
    return found


def about_result(config: Config, metric: str, metrics: dict[str, Any]) -> Iterator[str]:
    """Yield the warnings about a finished run. They go by validation, and never by test."""
    rows, score = metrics["classes"]["val"]["by_class"], metrics["val"][metric]
    predicted = [row["label"] for row in rows if row["predicted"]]
    missed = [it["label"] for it in rows if it["nodes"] >= FEWEST_OF_CLASS and not it["predicted"]]
    weigh = "train.class_weights=true and train.metric=macro_f1"
    if len(predicted) == 1 and sum(row["nodes"] > 0 for row in rows) > 1:
        yield (
            f"The model has collapsed: it gives every validation node the class {predicted[0]!r}. "
            f"Check the features, or try more train.epochs, a lower train.lr, or {weigh}."
        )
    elif missed:
        yield f"Classes never predicted on validation: {some_of(missed)}. Try {weigh}."
    rivals = {name: it[metric] for name, it in metrics["baselines"]["val"].items()}
    rivals.pop("model_alone", None)
    best = max(rivals, key=rivals.__getitem__)
    if score <= rivals[best] and score < 1:
        name = "the majority class" if best == "majority" else "label propagation"
        yield (
            f"On validation this run's {metric} of {score:.4f} is no better than the "
            f"{rivals[best]:.4f} of {name}, which needs no training."
        )
    history = metrics["val_history"]
    earlier = history[: len(history) * 3 // 4]
    at_end = metrics["best_epoch"] > len(history) * 0.9 and len(history) >= config.train.epochs
    if earlier and at_end and max(history) > max(earlier) + RISING:
        yield (
            f"The model was still improving when training ended at epoch {len(history)}. To go "
            f"on, add train.resume=true train.epochs={2 * len(history)}, with this output.dir."
        )
