"""Scoring a classifier, and fitting its thresholds and its mix on validation."""

import logging
from collections.abc import Sequence
from typing import Any

import torch

from hgnn_dist.config.schema import CLASS_METRICS, Config
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.classes.advice import some_of
from hgnn_dist.tasks.classes.answers import answers, model_alone, uses_mix
from hgnn_dist.tasks.classes.baselines import baselines
from hgnn_dist.tasks.classes.labels import Labels, unseen_classes
from hgnn_dist.tasks.classes.mix import mixed
from hgnn_dist.tasks.classes.mix_fit import fit_mix
from hgnn_dist.tasks.classes.rule import Rule
from hgnn_dist.tasks.classes.state import put
from hgnn_dist.tasks.classes.tally import Scorer, Tally
from hgnn_dist.tasks.node_task import embed_all
from hgnn_dist.tasks.task import Context, Evaluation, Evaluator, Scores

log = logging.getLogger(__name__)


class ClassEvaluator(Evaluator):
    def __init__(self, context: Context, model: Any) -> None:
        super().__init__(context, model)
        self._labels, self._metric = Labels(context), self.metric(self.config, self.info)
        if not context.is_training_data:
            self.splits = (*self.splits, "all")

    @classmethod
    def metric(cls, config: Config, info: DataInfo) -> str:
        return config.train.metric if config.train.metric in CLASS_METRICS else "f1"

    @classmethod
    def check(cls, config: Config, store: Store, info: DataInfo) -> None:
        name, manifest = config.data.path, store.manifest
        if not manifest.classes:
            raise InputError(f"{name} has no node labels to score against. Use `predict`.")
        if manifest.several_labels and not info.several_labels:
            raise InputError(f"{name} has nodes with several labels, but the model predicts one.")
        unseen = unseen_classes(info, store)
        if len(unseen) == len(manifest.classes):
            raise InputError(
                f"{name} has only labels that the model never saw: {some_of(unseen)}. It knows "
                f"{some_of(info.classes)}."
            )
        if unseen:
            log.warning(
                f"{name} has labels that the model never saw: {some_of(unseen)}. Their nodes "
                "count as errors."
            )

    def evaluate(self, splits: Sequence[str], thorough: bool = False) -> Evaluation:
        return self._evaluation(*embed_all(self), splits, thorough)

    def review(self, baselines: bool) -> Evaluation:
        return self.evaluate(self.splits, thorough=baselines)

    @torch.no_grad()
    def validate(self) -> Evaluation:
        """Fit the thresholds of the model alone, and score it. The mix waits for the best epoch."""
        (embeddings, scalars), model = embed_all(self), self.model
        if model.mix is not None:
            model.mix.used.zero_()
        tally = self._validated(model_alone(model, embeddings.table), self._unfitted())
        put(model.decision.shifts, tally.rule.shifts)
        scalars["val"] = {"loss": tally.loss}
        return Evaluation({"val": tally.scores()}, scalars, model.encoder.curvatures(), embeddings)

    @torch.no_grad()
    def conclude(self) -> Evaluation:
        (embeddings, scalars), mix = embed_all(self), self.model.mix
        if mix is not None:
            alone = model_alone(self.model, embeddings.table)
            if helps := fit_mix(self._labels, alone, mix):
                after = self._validated(mixed(self._labels, alone, mix), self._unfitted())
                before = self._validated(alone, self._unfitted())
                helps = after.scores()[self._metric] >= before.scores()[self._metric]
                put(mix.shifts, after.rule.shifts)
            mix.used.fill_(helps)
        return self._evaluation(embeddings, scalars, self.splits, thorough=True)

    def _unfitted(self) -> Rule:
        """Return the rule that picks what the weighted loss asked for."""
        rule: Rule = self.model.decision.rule(self.model.decision.log_weights)
        return rule

    def _validated(self, scorer: Scorer, rule: Rule) -> Tally:
        """Tally the validation split, after fitting the thresholds of `rule` on it."""
        fits = self.config.train.thresholds and rule.has_thresholds
        tally = Tally(self._labels, ["val"], scorer, rule, fits or self._metric == "ap")
        if not fits:
            return tally
        assert tally.ranked
        rule = rule.fitted(tally.ranked, tally.sizes, rule.several and self._metric == "macro_f1")
        return Tally(self._labels, ["val"], scorer, rule, self._metric == "ap")

    def _evaluation(
        self,
        embeddings: Embeddings,
        scalars: dict[str, Scores],
        splits: Sequence[str],
        thorough: bool,
    ) -> Evaluation:
        scorer, rule = answers(self.model, embeddings.table, self._labels)
        tallies = self._tallies(splits, scorer, rule)
        scores: dict[str, Any] = {split: {} for split in splits}
        scores |= {split: tally.scores() for split, tally in tallies.items()}
        if thorough:
            if rule.positive is not None:
                scores["positive_class"] = self.info.classes[rule.positive]
            scores["classes"] = {split: tally.report() for split, tally in tallies.items()}
            scores["baselines"] = self._baselines(embeddings)
        return Evaluation(scores, scalars, self.model.encoder.curvatures(), embeddings)

    def _tallies(self, splits: Sequence[str], scorer: Scorer, rule: Rule) -> dict[str, Tally]:
        """Tally each split that has nodes. "all" is the three together."""
        parts = {split: SPLITS if split == "all" else [split] for split in splits}
        return {
            split: Tally(self._labels, names, scorer, rule, ranking=True)
            for split, names in parts.items()
            if any(map(self._labels.count, names))
        }

    def _baselines(self, embeddings: Embeddings) -> dict[str, dict[str, Scores]]:
        """Score the baselines, with their thresholds fitted as ours are, by split and name."""
        labels, decision, rivals = self._labels, self.model.decision, {}
        if uses_mix(self.model, labels):
            alone = model_alone(self.model, embeddings.table)
            rivals["model_alone"] = alone, decision.rule(decision.shifts)
        for name, scorer in baselines(labels) if labels.count("train") else ():
            rule = decision.rule(torch.zeros_like(decision.shifts))
            if rule.has_thresholds and labels.count("val"):
                rule = self._validated(scorer, rule).rule
            rivals[name] = scorer, rule
        found: dict[str, dict[str, Scores]] = {"val": {}, "test": {}}
        for name, rival in rivals.items():
            for split, tally in self._tallies(list(found), *rival).items():
                found[split][name] = tally.scores()
        return found
