"""The `hgnn-dist doctor` command."""

import argparse

import hgnn_dist
from hgnn_dist.cli.printing import is_rank_zero
from hgnn_dist.config.arguments import config_and_overrides
from hgnn_dist.errors import HgnnError


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [CONFIG.yaml] [key=value ...]"
    parser.description = (
        "Check versions, devices, storage and collectives, on this machine or on the cluster at "
        "RAY_ADDRESS. It exits with 0 if a run with these settings can start."
    )
    parser.epilog = "example: hgnn-dist doctor cluster.workers=all output.dir=/shared/runs"
    parser.add_argument("words", nargs="*", metavar="key=value", help="a setting, as for train")
    parser.set_defaults(command=_doctor)


def _doctor(arguments: argparse.Namespace) -> None:
    result = hgnn_dist.doctor(*config_and_overrides(arguments.words))
    findings = result["findings"]
    if is_rank_zero():
        for it in findings:
            text = "\n".join(filter(None, [it["detail"], it["remedy"]]))
            status = "FAILED" if it["status"] == "failed" else it["status"]
            print(f"{status:<9}{it['check']:<12}" + text.replace("\n", "\n" + 21 * " "), flush=True)
        if not result["ok"]:  # on rank 0 alone, or torchrun might end it before it has printed
            failed = dict.fromkeys(it["check"] for it in findings if it["status"] == "failed")
            raise HgnnError(f"a run cannot start. See above under: {', '.join(failed)}.")
        print("A run can start.")
