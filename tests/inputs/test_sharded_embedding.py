import geoopt
import networkx as nx
import numpy as np
import pytest
import torch

from hgnn_dist.distributed.group import Group
from hgnn_dist.geometry import hyperboloid
from tests.samples import task_of, write_graph

LINKS = {"task": "link_prediction"}


@pytest.mark.parametrize("momentum", [0.9, 0.0])
def test_table_rows_move_as_under_geoopts_adam_and_only_in_their_own_steps(tmp_path, momentum):
    """Each row is compared with an optimiser of its own, which steps when the row is used."""
    task = task_of(LINKS | {"data.path": write_graph(tmp_path, nx.cycle_graph(6))}, Group())
    table, ball = task.model.table, geoopt.PoincareBall()
    points = [
        geoopt.ManifoldParameter(hyperboloid.to_ball(row.double()).coords, ball)
        for row in table.points
    ]
    ball.retr = ball.expmap  # geoopt would take a first-order step
    assert table.momentum == 0.9
    table.momentum = momentum
    optimizers = [geoopt.optim.RiemannianAdam([point], 0.05, (momentum, 0.999)) for point in points]
    pull, untouched = torch.linspace(-1, 1, 64), table.points[5].clone()
    for nodes in ([0, 1], [2, 1], [1], [4, 0, 3], [1, 0]):
        (table(table.request(np.array(nodes))) - pull).square().sum().backward()
        table.send_grads()
        table.reduce_grads()
        table.step(0.05, torch.ones(()))
        for node in nodes:
            optimizers[node].zero_grad()
            (2 * ball.logmap0(points[node]) - pull).square().sum().backward()
            optimizers[node].step()
    want = torch.stack(points).detach().float()
    torch.testing.assert_close(hyperboloid.to_ball(table.points).coords, want, rtol=0, atol=1e-5)
    assert torch.equal(table.points[5], untouched)


@pytest.mark.parametrize("momentum", [0.9, 0.0])
def test_a_flat_table_moves_as_under_torchs_adam_and_skips_a_bad_step(momentum):
    table = task_of(LINKS | {"data.sir.nodes": 600, "model.name": "euclidean"}, Group()).model.table
    points = [row.clone().requires_grad_() for row in table.points[:5]]
    table.momentum = momentum
    optimizers = [torch.optim.Adam([point], 0.05, (momentum, 0.999)) for point in points]
    pull = torch.linspace(-1, 1, 64)
    for nodes, scale in (([0, 1], 1), ([2, 1], 1), ([1], torch.nan), ([3, 0], 1), ([1, 0], 1)):
        (table(table.request(np.array(nodes))) - pull).square().sum().backward()
        table.send_grads()
        table.reduce_grads()
        table.step(0.05, torch.tensor(scale))
        for node in nodes if scale == 1 else ():
            optimizers[node].zero_grad()
            (points[node] - pull).square().sum().backward()
            optimizers[node].step()
    torch.testing.assert_close(table.points[:5], torch.stack(points))
