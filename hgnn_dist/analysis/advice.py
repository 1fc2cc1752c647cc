"""Which tasks suit a graph, and which command to run first, from a report of its statistics.

Gromov's delta plays no part: docs/results.md shows that it does not predict what hyperbolic space
gains. What does is the question, and how many edges a spanning forest leaves out.
"""

from typing import Any

NEARLY_A_FOREST = 1.1  # edges over those of a spanning forest
CHAIN = 50.0  # a mean distance, in hops, for which float64 has no room at the usual edge length


def suitable_tasks(report: dict[str, Any], is_hierarchy: bool) -> dict[str, str]:
    """Return task name -> reason, for each task that the data calls for, best first."""
    tasks, labels = {}, report["labels"]
    classes = len(labels["classes"]) if labels else 0
    several = labels and labels["multi_label"]
    has_features = report["features"] != 0  # None stands for a pretrained model's
    if (report["graphs"] or 0) > 1 and report["hyperbolicity"] and not several:
        tasks["subgraph_matching"] = f"{report['graphs']:,} member graphs"
    if is_hierarchy and report["hierarchy"]:
        tasks["hierarchy"] = "its edges lead to parents"
    inputs = "" if has_features else ", but no features"
    if report["values"]:
        tasks["node_regression"] = f"the labels are numbers{inputs}"
    if classes > 1 and labels["classes"][0]["nodes"] > 1:  # or no class has a node left to test on
        tasks["node_classification"] = f"{classes:,} classes{inputs}"
    if is_hierarchy:
        tasks.setdefault("hierarchy", "it is a forest, or nearly")
    # An edge that is held out of a forest leaves no path between its ends.
    if report["edges"] > forest_edges(report):
        tasks["link_prediction"] = "other paths hint at a missing edge"
    elif has_features and report["edges"]:
        tasks["link_prediction"] = "from features only, since there are no cycles"
    return tasks


def link_config(two_sided: bool, typed: bool, has_features: bool) -> str:
    """Name the shipped config that ranks the links of such a graph best."""
    if two_sided or typed:
        return "recommend" if two_sided else "knowledge_graph"
    return "wordnet_lp" if has_features else "links"


def forest_edges(report: dict[str, Any]) -> int:
    return int(report["nodes"] - report["components"]["count"])


def on_hyperbolic_space(report: dict[str, Any], is_hierarchy: bool) -> str:
    """Return one line on whether hyperbolic space is likely to help."""
    if not is_hierarchy:
        return (
            "No gain to count on: this is no hierarchy, and for classes and links hyperbolic and "
            "flat models are about level. Compare with model.name=sage."
        )
    if report["hyperbolicity"] and report["hyperbolicity"]["mean_distance"] > CHAIN:
        return "Unlikely to help: the hierarchy has long chains, which leave no room to branch."
    if (extra := report["edges"] / forest_edges(report)) > NEARLY_A_FOREST:
        return (
            f"Likely to help with task=hierarchy, though less than on a tree: {1 - 1 / extra:.0%} "
            "of the edges lead to a further parent."
        )
    return "Likely to help: task=hierarchy keeps a tree's distances in a few dimensions."
