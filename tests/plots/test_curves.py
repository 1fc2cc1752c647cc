import pytest

from hgnn_dist import InputError
from hgnn_dist.plots.curves import curves


def test_each_series_and_the_first_best_epoch(render):
    figure = curves([3, 2, 1], [0.5, 0.9, 0.9], [[1, 1], [2, 0.5], [30, 0.2]], metric="$x^$")
    loss, score, curvature = figure.axes
    assert loss.lines[0].get_xydata().tolist() == [[1, 3], [2, 2], [3, 1]]
    assert score.lines[1].get_xydata().tolist() == [[2, 0.9]]
    assert [list(line.get_ydata()) for line in curvature.lines[:2]] == [[1, 2, 30], [1, 0.5, 0.2]]
    assert {"best: 0.9000 at epoch 2", "Validation $x^$"} <= {*render(figure)}


@pytest.mark.parametrize("curvatures", [(), [[]]])
def test_a_run_without_curvatures_has_two_panels(curvatures):
    assert len(curves([1.0], [0.5], curvatures).axes) == 2


@pytest.mark.parametrize(
    ("lists", "message"), [(([], []), "not finished"), (([1, 2], [1]), "differ in length")]
)
def test_bad_lists_are_refused(lists, message):
    with pytest.raises(InputError, match=message):
        curves(*lists)
