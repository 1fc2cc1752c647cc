"""The shipped configs for typed and two-sided graphs, against rankings by brute force."""

import geoopt
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import ndcg_score

import hgnn_dist
from hgnn_dist.config import settings
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.links.metrics import ranking_scores
from hgnn_dist.nn.curvature import curvature_from
from tests.links import graphs
from tests.samples import train, train_on

SMALL = {"train.rerank": False, "train.negatives": 32, "model.dim": 16, "train.epochs": 8}


def shipped(name, path, **more):
    given = settings.read_file(settings.find_file(name))
    return {key: it.value for key, it in given.items()} | SMALL | {"data.path": path} | more


def purchases():
    edges = graphs.shoppers()
    return edges.assign(time=np.random.default_rng(0).permutation(len(edges)))


def settings_for(kind, folder):
    if kind == "typed":
        more = {"train.epochs": 25, "train.batch_size": 64}
        return shipped("knowledge_graph", graphs.write(folder, graphs.families()), **more)
    more = {"sampler.fanouts": -1, "data.split_by": "time", "train.batch_size": 128}
    return shipped("recommend", graphs.write(folder, purchases()), **more)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    made = {}
    for kind in ("typed", "two-sided"):
        folder = tmp_path_factory.mktemp(kind)
        given = settings_for(kind, folder / "data")
        made[kind] = folder / "run", given, train(folder / "run", given)
    return made


def test_the_scores_of_a_ranking_are_scikit_learns():
    rng = np.random.default_rng(0)
    right = rng.random((50, 60)) < np.linspace(0.5, 0.01, 60)  # each row is in ranked order
    right[:, 59] = True
    ahead = (~right).cumsum(1)[right]
    targets = Ragged.of(right.sum(1), ahead)
    found = ranking_scores(targets, ahead[np.lexsort((rng.random(len(ahead)), targets.row_ids()))])
    for k in (10, 20):
        expected = ndcg_score(right, np.tile(-np.arange(60), (50, 1)), k=k)
        assert found[f"ndcg@{k}"] == pytest.approx(expected)
        assert found[f"recall@{k}"] == pytest.approx((right[:, :k].sum(1) / right.sum(1)).mean())
    assert found["hits@1"] == pytest.approx((ahead == 0).mean())


def test_a_list_has_every_node_but_the_known_answers_from_either_end(runs):
    folder, _, result = runs["typed"]
    triples, model = graphs.families(), hgnn_dist.load(folder)
    known, nodes = set(zip(triples.src, triples.label, triples.dst, strict=True)), range(150)
    for head, label, tail in triples.query("split == 'test'")[["src", "label", "dst"]].values:
        for reverse, asked in enumerate([head, tail]):
            listed = model.predict(nodes=[asked], relation=label, reverse=bool(reverse), top=150)
            others = listed["src" if reverse else "dst"].to_pylist()
            assert set(listed["dst" if reverse else "src"].to_pylist()) == {asked}
            turn = slice(None, None, -1 if reverse else 1)
            wrong = {it for it in nodes if it != asked and (asked, label, it)[turn] not in known}
            assert set(others) == wrong & {*triples.src, *triples.dst}
    assert result["test"]["mrr"] > 4 * result["baselines"]["test"]["popularity"]["mrr"]


def test_the_test_mrr_is_that_of_the_equations_in_float64(runs, tmp_path):
    folder, _, result = runs["typed"]
    saved = torch.load(sorted((folder / "checkpoints").glob("??????.pt"))[-1])["best_model"]
    hgnn_dist.embed(folder, tmp_path / "e.parquet", space="tangent")
    table, math = pd.read_parquet(tmp_path / "e.parquet"), geoopt.manifolds.stereographic.math
    rows = torch.tensor(np.stack(table.embedding)).double()
    place = {name: row for row, name in enumerate(table.id)}
    triples, names = graphs.families(), ["child", "grandparent", "parent"]
    facts = [(place[h], 2 * names.index(r) + 2, place[t], s) for h, r, t, s in triples.values]
    facts += [(t, r + 1, h, s) for h, r, t, s in facts]
    curvatures, ranks, k = (
        curvature_from(saved["moves.raw_curvatures"]),
        [],
        -torch.ones(()).double(),
    )
    for head, relation, tail, _ in (it for it in facts if it[3] == "test"):
        points = math.expmap0(rows / curvatures[relation].sqrt() / 2, k=k)
        planes = torch.view_as_complex(points[head].view(-1, 2))
        turned = torch.view_as_real(planes * (1j * saved["moves.angles"][relation]).exp())
        shift = saved["moves.shifts"][relation].double()
        query = math.mobius_add(shift / (1 + (1 + shift @ shift).sqrt()), turned.flatten(), k=k)
        distances = math.dist(query, points, k=k)
        own = distances[tail].item()
        distances[[head, *(t for h, r, t, _ in facts if (h, r) == (head, relation))]] = np.inf
        ranks.append(1 + (distances <= own).sum().item())
    assert result["test"]["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)), abs=1e-3)
    assert curvatures[2:].log().std() > 0.01


@pytest.mark.parametrize("kind", ["typed", "two-sided"])
def test_two_sharded_workers_give_the_same_losses(runs, ranks, tmp_path, kind):
    _, given, one = runs[kind]
    two = train_on(ranks, 2, tmp_path / "run", given | {"cluster.sharded": True})
    assert two["train_loss"][:5] == pytest.approx(one["train_loss"][:5], rel=1e-3)
    assert two["replica_max_diff"] == 0


@pytest.mark.parametrize("model", ["poincare", "hgcf"])
def test_held_out_triples_change_nothing_in_training(tmp_path, model):
    """They get other tails, so that anything read of them, from either end, would differ."""
    triples, losses = graphs.families(), []
    held, nodes = triples.split != "train", pd.DataFrame({"id": range(150)})
    moved = triples.assign(dst=triples.dst.where(~held, (triples.dst + 40) % 150))
    for name, edges in (("given", triples), ("moved", moved)):
        more = {"model.name": model, "train.epochs": 2, "sampler.fanouts": -1}
        # With one batch, the order of the edges plays no part.
        given = shipped("knowledge_graph", graphs.write(tmp_path / name, edges, nodes), **more)
        losses.append(train(tmp_path / f"{name}-run", given | {"train.batch_size": 999}))
    assert losses[0]["train_loss"] == pytest.approx(losses[1]["train_loss"], rel=1e-5)
    assert losses[0]["val"]["mrr"] != losses[1]["val"]["mrr"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": [5], "relation": "parnet"}, "'parnet' is not a relation.* It has 'parent'"),
        ({"nodes": [5]}, "say which relation.*--relation"),
        ({"nodes": [999], "relation": "parent"}, "'999' is not a node"),
        ({"pairs": [(5, 6)], "relation": "parent", "reverse": True}, "no --reverse"),
    ],
)
def test_an_unknown_id_or_relation_is_named(runs, options, message):
    with pytest.raises(hgnn_dist.InputError, match=message):
        hgnn_dist.predict(runs["typed"][0], **options)


def test_each_user_gets_new_items_and_the_latest_purchases_are_found(runs):
    folder, _, result = runs["two-sided"]
    bought = set(purchases()[["user", "item"]].itertuples(index=False, name=None))
    best = hgnn_dist.predict(folder, top=3).to_pandas()
    assert best.groupby("src").size().to_dict() == dict.fromkeys(range(120), 3)
    assert set(best.dst_type) == {"item"}
    assert bought.isdisjoint(zip(best.src, best.dst, strict=True))
    assert result["test"]["recall@10"] > 3 * result["baselines"]["test"]["popularity"]["recall@10"]
    assert result["val"]["recall@20"] == pytest.approx(max(result["val_history"]))
    buyers = hgnn_dist.predict(folder, nodes=[7], reverse=True, top=4).to_pandas()
    assert (set(buyers.dst), set(buyers.src_type), len(buyers)) == ({7}, {"user"}, 4)
    with pytest.raises(hgnn_dist.InputError, match="knows no relations"):
        hgnn_dist.predict(folder, relation="bought")


def test_a_smooth_start_knows_the_graph_before_any_step(tmp_path):
    path = graphs.write(tmp_path / "data", graphs.towns()[0])
    given = {"task": "link_prediction", "model.name": "euclidean", "data.path": path}
    given |= {"train.epochs": 1, "train.table_lr": 1e-9}
    random, smooth = (
        train(tmp_path / it, given | {"train.table_start": it})["test"]["auc"]
        for it in ("random", "smooth")
    )
    assert random < 0.65 < 0.93 < smooth
