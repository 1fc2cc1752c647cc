"""Starting, following and stopping a command on a Ray cluster, through the Jobs API."""

import asyncio
import importlib.metadata
import logging
import os
import re
import shlex
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from hgnn_dist.config.registry import plugin_paths
from hgnn_dist.errors import HgnnError, InputError
from hgnn_dist.launch.versions import ray_fault

log = logging.getLogger(__name__)

PACKAGE = Path(__file__).parents[1]
ADDRESS_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")  # in Ray's order of precedence
DEFAULT_ADDRESS = "http://127.0.0.1:8265"
JOB_ENVIRONMENT = {
    "RAY_JOB_STOP_WAIT_TIME_S": "300",  # SIGTERM to SIGKILL; Ray's 3 s are too few to save
    "TQDM_MININTERVAL": "10",  # in a log, every redrawing of the progress bar is a line
}
POLL_SECONDS = 0.5
JOB_ID = re.compile(r"\w[\w.:-]*")  # Ray puts it in a URL unquoted
CHATTY_LOGGERS = (  # they report every upload and connection
    "ray._private.runtime_env.packaging",
    "ray.dashboard.modules.dashboard_sdk",
    "ray.dashboard.modules.job.sdk",
)


class Jobs:
    """A client for the jobs of the cluster whose dashboard is at `address`."""

    def __init__(self, address: str | None) -> None:
        given = filter(None, [address, *map(os.environ.get, ADDRESS_VARIABLES)])
        self.address = next(given, DEFAULT_ADDRESS)
        self._client = _connect(self.address)

    def start(
        self, words: Sequence[str], files: Mapping[str, Path], env: Mapping[str, str], install: bool
    ) -> str:
        """Start `hgnn-dist words...` on the cluster, and return the job's id.

        This package is sent along, and so are the modules of the user's own models that the
        settings checked so far have named.

        Args:
            words: The command line after `hgnn-dist`.
            files: Local files to send, by their paths in the job's working directory.
            env: Environment variables for the job.
            install: Whether Ray installs this package's requirements on each host.
        """
        if fault := ray_fault(self.ray_version()):
            if install:
                raise InputError(
                    f"{fault}, and a job cannot change that. Change the cluster's Ray."
                )
            log.warning("This may fail: %s.", fault)
        runtime_env: dict[str, Any] = {"env_vars": {**JOB_ENVIRONMENT, **env}}
        if install:
            # Ray's own limit on a job's start still holds, and the cluster's owner can raise it.
            runtime_env |= {"pip": _requirements(), "config": {"setup_timeout_seconds": -1}}
        modules = [PACKAGE, *plugin_paths()]
        # The Jobs API takes only folders as `py_modules`, but the working directory is on the path.
        files = {**files, **{module.name: module for module in modules if module.is_file()}}
        with TemporaryDirectory() as scratch, self._client_errors():
            # Ray leaves git-ignored files out of a folder, but sends all of an archive.
            archive = Path(scratch, "files.zip")
            with zipfile.ZipFile(archive, "w", strict_timestamps=False) as packed:
                for name, file in files.items():
                    packed.writestr(name, file.read_bytes())
            # Sent separately, unchanged code keeps its path on the hosts, and its compiled kernels.
            junk = shutil.ignore_patterns("__pycache__", ".*")
            code = {
                shutil.copytree(folder, f"{scratch}/{folder.name}", ignore=junk, dirs_exist_ok=True)
                for folder in filter(Path.is_dir, modules)
            }
            return self._client.submit_job(
                entrypoint=shlex.join(["exec", "python", "-m", PACKAGE.name, *words]),
                runtime_env={
                    **runtime_env,
                    "working_dir": str(archive),
                    "py_modules": sorted(code),
                },
            )

    def ray_version(self) -> str:
        with self._client_errors():
            return str(self._client._do_request("GET", "/api/version").json()["ray_version"])

    def follow(self, job: str, show: Callable[[str], None]) -> None:
        """Pass the job's whole log to `show` as it grows, until the job ends.

        Raises:
            InputError: The job exited with status 2, or there is no such job.
            HgnnError: It failed in another way, or was stopped.
        """
        shown = 0  # characters; after a reconnection, Ray sends the log from its start again

        async def tail() -> None:
            nonlocal shown
            position = 0
            async for text in self._client.tail_job_logs(job):
                show(text[max(0, shown - position) :])
                position += len(text)
                shown = max(shown, position)

        if self._details(job).status == JobStatus.PENDING:
            log.info("Waiting for the cluster to set the job up")
        while True:
            with suppress(RuntimeError, aiohttp.ClientError):  # a proxy may cut a quiet connection
                asyncio.run(tail())
            if (details := self._details(job)).status.is_terminal():
                break
            time.sleep(POLL_SECONDS)
        if details.status == JobStatus.STOPPED:
            raise HgnnError(f"job {job} was stopped.")
        if details.status == JobStatus.FAILED:
            if (status := details.driver_exit_code) is None:
                raise HgnnError(f"Ray could not run job {job}. {details.message}")
            raise (InputError if status == 2 else HgnnError)(
                f"job {job} ended with status {status}."
                if status > 0
                else f"job {job} was killed by signal {-status}."
            )

    def stop(self, job: str) -> None:
        """Send the job SIGTERM, and wait until it has ended."""
        was_running = False
        while not self._details(job).status.is_terminal():
            was_running = True
            with self._client_errors():
                self._client.stop_job(job)  # repeated, since a job that is just starting misses it
            time.sleep(POLL_SECONDS)
        log.info("Job %s %s", job, "has stopped" if was_running else "had ended already")

    def _details(self, job: str) -> JobDetails:
        with self._client_errors():
            try:
                details = self._client.get_job_info(job) if JOB_ID.fullmatch(job) else None
            except RuntimeError as error:
                if "status code 404" not in str(error):
                    raise
                details = None
        if details is None or details.submission_id is None:
            raise InputError(
                f"the Ray cluster at {self.address} has no job {job!r}. `ray job list` shows them."
            )
        return details

    @contextmanager
    def _client_errors(self) -> Iterator[None]:
        """Turn the errors of Ray's client into messages for the user."""
        try:
            yield
        except requests.RequestException:
            raise HgnnError(
                f"lost contact with Ray at {self.address}. If the cluster is still up, its jobs go "
                "on, and --attach follows one again."
            ) from None
        except RuntimeError as error:
            raise HgnnError(f"Ray at {self.address} refused a request. {error}") from None


def _connect(address: str) -> JobSubmissionClient:
    if not address.startswith(("http://", "https://")):
        raise InputError(
            f"{address} is not the URL of a Ray dashboard. Give --address http://HEAD:8265."
        )
    for name in CHATTY_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)
    # Ray would prefer these variables to the address that it is given.
    hidden = {name: os.environ.pop(name) for name in ADDRESS_VARIABLES if name in os.environ}
    try:
        return JobSubmissionClient(address)
    except AuthenticationError as error:
        if "Invalid authentication token" in error.message:
            raise InputError(
                f"the Ray cluster at {address} refused the token. Set RAY_AUTH_TOKEN to what "
                "`ray get-auth-token` prints on its head."
            ) from None
        raise InputError(
            f"no token for the Ray cluster at {address}. Set RAY_AUTH_TOKEN to what "
            "`ray get-auth-token` prints on its head. RAY_AUTH_MODE must be the same here as there."
        ) from None
    except (OSError, RuntimeError, ValueError, KeyError):  # no server, or one that is not Ray
        raise InputError(
            f"no Ray dashboard answers at {address}. Check --address, and that the port (usually "
            "8265) is open or forwarded to this machine."
        ) from None
    finally:
        os.environ.update(hidden)


def _requirements() -> list[str]:
    """Return the requirements as version ranges, so that a host keeps its own Ray and torch."""
    try:
        declared = importlib.metadata.requires("hgnn-dist") or []
    except importlib.metadata.PackageNotFoundError:
        raise InputError(
            "hgnn-dist is not installed here, so its requirements are unknown. Install it, or "
            "give --no-install."
        ) from None
    return [requirement for requirement in declared if "extra ==" not in requirement]
