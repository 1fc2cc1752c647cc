"""The `hgnn-dist` command: arguments in, messages out."""

from hgnn_dist.cli.interpreter import require_supported


def main() -> int:
    require_supported()
    from hgnn_dist.cli.commands import run  # which an unsupported Python may not even parse

    return run()
