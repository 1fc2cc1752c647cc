from hgnn_dist.matching.query.matcher import Options
from hgnn_dist.matching.shards.tally import Tally, merge


def test_the_errors_of_estimates_add_in_quadrature():
    tallies = [
        Tally(20, True, False, intervals=[[100, 70, 150], [10, 10, 10]]),
        Tally(1, True, False, intervals=[[200.0, 160.0, 320.0]]),
    ]
    answer = merge(tallies, Options(estimate=True), 2)[0]
    assert [answer[key] for key in ("count", "estimate", "low", "high")] == [11, 155, 130, 220]
    tallies[1].covered = False
    assert "estimate" not in merge(tallies, Options(estimate=True), 2)[0]


def test_counts_of_any_size_stay_exact():
    tallies = [Tally(10**400, True), Tally(6, True)]
    assert merge(tallies, Options(), 2)[0]["count"] == 5 * 10**399 + 3
