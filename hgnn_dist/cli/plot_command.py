"""The options of `hgnn-dist plot`, and the file that it writes."""

import argparse

import hgnn_dist
from hgnn_dist.cli.printing import is_rank_zero
from hgnn_dist.config.arguments import overrides
from hgnn_dist.errors import InputError

PICTURES = ("disk", "curves", "order", "match", "alignment")
PICTURE_FORMATS = ("png", "svg", "pdf")


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Draw a run's embeddings, curves or matches."
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    text = f"{', '.join(PICTURES)}; then a data.* or cluster.* setting, such as data.path=OTHER"
    add("words", nargs="*", metavar="[PICTURE] key=value", help=text)
    either = parser.add_mutually_exclusive_group().add_argument
    either("--out", metavar="FILE", help=".png, .svg or .pdf (default: RUN/plots/PICTURE.png)")
    either("--html", metavar="FILE.html", help="write the disk as a page to search and explore")
    add("--target", metavar="GRAPH", help="in place of the graph that the run was trained on")
    add("--query", metavar="GRAPH", help="for the match and alignment pictures")
    add("--directed", action=argparse.BooleanOptionalAction, help="as for `match`")
    parser.set_defaults(command=_plot)


def _plot(arguments: argparse.Namespace) -> None:
    from hgnn_dist.api.inference_job import InferenceJob
    from hgnn_dist.api.pictures import usual_picture
    from hgnn_dist.io.storage_path import StoragePath

    words = arguments.words
    if words and "=" not in words[0]:
        picture, *words = words
    else:
        picture = usual_picture(InferenceJob(arguments.run, None, None), arguments.query)
    given = {"graph": arguments.target, "query": arguments.query, "directed": arguments.directed}
    if arguments.html is not None:
        page = hgnn_dist.plot(
            arguments.run, picture, overrides(words), html=arguments.html, **given
        )
        if is_rank_zero():
            print(page)
        return
    default = StoragePath.of(arguments.run) / "plots" / f"{picture}.png"
    file = StoragePath.of(arguments.out) if arguments.out else default
    if (kind := file.name.lower().rpartition(".")[2]) not in PICTURE_FORMATS:
        raise InputError(f"{file}: the name must end in .{', .'.join(PICTURE_FORMATS)}.")
    if is_rank_zero():
        file.check_writable()
    figure = hgnn_dist.plot(arguments.run, picture, overrides(words), **given)

    from hgnn_dist.plots.embeddings import image_bytes

    if is_rank_zero():
        file.write_bytes(image_bytes(figure, kind))
        print(file)
