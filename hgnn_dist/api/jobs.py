"""Running a command as a job on a Ray cluster."""

import argparse
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from hgnn_dist.config import settings
from hgnn_dist.config.arguments import axes, config_and_overrides
from hgnn_dist.config.schema import DataConfig, OutputConfig, TrainConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike, expand
from hgnn_dist.sweeps.options import add_options, command_line
from hgnn_dist.sweeps.plan import base_of, rows_of

log = logging.getLogger(__name__)

MAX_BYTES_SENT = 100 * 10**6  # Ray's head keeps uploads in memory
OUTPUT_OPTIONS = ("--out", "--index", "--plot")


def submit(
    command: Sequence[PathLike],
    *,
    address: str | None = None,
    env: Mapping[str, str] | None = None,
    install: bool = True,
) -> str:
    """Start a command on a Ray cluster, and return the job's id without waiting for it.

    The job gets this package, the config file, any relative file that the command names, and the
    module of your own model unless that is in site-packages. The settings of `train` and `sweep`
    are checked here first.

    Args:
        command: The words after `hgnn-dist`, such as ["train", "output.dir=/shared/run"].
        address: The URL of Ray's dashboard. By default RAY_API_SERVER_ADDRESS, then RAY_ADDRESS,
            then http://127.0.0.1:8265.
        env: Environment variables for the job and its workers. No others are passed on.
        install: Whether Ray installs this package's requirements on each host.

    Returns:
        The job's id, for `hgnn-dist submit --attach` or Ray's `JobSubmissionClient`.

    Raises:
        InputError: The command or a setting is wrong, a path would mean nothing on the cluster, no
            dashboard answers at the address, or the token is missing or wrong.
        HgnnError: Ray refused the job, or the connection was lost.
    """
    if isinstance(command, str) or not command:
        raise InputError("give the command as a list of words, such as train and its settings.")
    name, *words = map(str, command)
    if name == "submit":
        raise InputError("submit cannot be submitted. Give a command such as train or match.")
    files: dict[str, Path] = {}
    prepare = {"train": _prepare_train, "sweep": _prepare_sweep}.get(name, _prepare_other)
    words = prepare(words, files)

    from hgnn_dist.launch.jobs import Jobs

    jobs = Jobs(address)
    job = jobs.start([name, *words], files, env or {}, install)
    log.info("Submitted job %s to %s", job, jobs.address)
    return job


def _prepare_train(words: list[str], files: dict[str, Path]) -> list[str]:
    """Check the settings, add the config file to `files`, and return the words for the job."""
    config, overrides = config_and_overrides(words)
    given = settings.read_file(settings.find_file(config)) if config else {}
    sent = _send_config(words, files)
    given |= settings.read_overrides(overrides)
    settings.check_each(given)
    if not settings.section(TrainConfig, "train", given).resume:
        settings.build(given)  # a resumed run's other settings are on the cluster
    _require_absolute("output.dir", settings.section(OutputConfig, "output", given).dir)
    _refuse_local_data(settings.section(DataConfig, "data", given))
    return sent


def _prepare_sweep(words: list[str], files: dict[str, Path]) -> list[str]:
    """Do as `_prepare_train` does, for every trial of a sweep."""
    parser = _RaisingParser(add_help=False, allow_abbrev=False)
    add_options(parser)
    arguments = parser.parse_intermixed_args(words)
    grid, compare = axes(arguments.grid, "--grid"), axes(arguments.compare, "--compare")
    for row in rows_of(base_of(*config_and_overrides(arguments.words)), grid, compare, 1, 1):
        for candidate in row.candidates:
            _refuse_local_data(candidate.config.data)
    _require_absolute("--out", arguments.out)
    arguments.words = _send_config(arguments.words, files)
    return command_line(arguments)


class _RaisingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}.")


def _send_config(words: list[str], files: dict[str, Path]) -> list[str]:
    config, _ = config_and_overrides(words)
    if config is None:
        return words
    found = settings.find_file(config)
    return [_send(config if found == Path(config) else str(found), files), *words[1:]]


def _prepare_other(words: list[str], files: dict[str, Path]) -> list[str]:
    """Check keys and output paths, add relative inputs to `files`, and return the job's words."""
    sent = list(words)
    for index, word in enumerate(words):
        option, equals, value = word.partition("=")
        if option in OUTPUT_OPTIONS:
            _require_absolute(option, value if equals else "".join(words[index + 1 : index + 2]))
        elif _is_relative(word) and os.path.isfile(word):  # noqa: PTH113, as Path's can raise
            sent[index] = _send(word, files)
        elif equals and option.startswith("data.") and not os.path.exists(word):  # noqa: PTH110
            settings.check_each(settings.read_overrides({option: value}))
            if option in ("data.path", "data.text_encoder"):
                _refuse_local(value)
        elif index == 0 or not words[index - 1].startswith("-"):  # `--device cuda` names no folder
            _refuse_local(word)
    return sent


def _send(word: str, files: dict[str, Path]) -> str:
    """Add a file to `files`, and return its path in the job's working directory."""
    file = Path(word)
    inside = not file.is_absolute() and ".." not in file.parts
    name = file.as_posix() if inside else f"sent-{len(files)}/{file.name}"
    files[name] = file
    if not (file.is_file() and os.access(file, os.R_OK)):  # a pipe would arrive empty
        raise InputError(f"{word}: only a regular file that can be read goes along with a job.")
    if sum(each.stat().st_size for each in files.values()) > MAX_BYTES_SENT:
        raise InputError(
            f"{word}: at most {MAX_BYTES_SENT // 10**6} MB of files go along with a job. Give "
            "its absolute path on the cluster."
        )
    return word if inside else name


def _is_relative(path: str) -> bool:
    return "://" not in path and not expand(path).is_absolute()


def _require_absolute(name: str, path: str) -> None:
    if _is_relative(path):
        problem = f"{name}={path} is relative" if path else f"{name} is not set"
        raise InputError(
            f"{problem}, and Ray deletes a job's working directory. Give an absolute path on "
            "storage that the cluster's hosts share."
        )


def _refuse_local_data(data: DataConfig) -> None:
    _refuse_local(data.path)
    _refuse_local(data.text_encoder)


def _refuse_local(path: str) -> None:
    """Refuse a relative path that exists here. The job would miss it, or load a namesake."""
    if _is_relative(path) and os.path.exists(path):  # noqa: PTH110, as Path's can raise
        from hgnn_dist.datasets.source import GENERATORS

        if path not in (*GENERATORS, DataConfig().text_encoder):
            raise InputError(
                f"{path} is on this machine, and does not go along with a job. Give its absolute "
                "path on the cluster."
            )
