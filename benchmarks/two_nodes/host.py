"""A host made of Linux namespaces."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

UNSHARE = "unshare --net --mount --uts --pid --fork --kill-child --mount-proc".split()  # noqa: SIM905
BOOT = """
hostname "$1"; ip link set lo up
mount --bind "$2" "$3"; mount --bind "$2/hosts" /etc/hosts; mount -t tmpfs tmpfs /dev/shm
mount --bind "$2/resolv.conf" /etc/resolv.conf
echo up; read
"""


def obstacle() -> str | None:
    """Return why the nodes cannot be made here, or None."""
    if sys.platform != "linux" or os.geteuid():
        return "two nodes need network namespaces, and so Linux and root"
    if absent := [it for it in ("ip", "tc", "unshare", "nsenter") if not shutil.which(it)]:
        return f"two nodes need {', '.join(absent)}"
    trial = [*UNSHARE, "ip", "link", "add", "type", "veth"]
    refusal = subprocess.run(trial, capture_output=True, text=True).stderr.strip()
    return f"two nodes need namespaces and a veth pair: {refusal}" if refusal else None


class Host:
    """A set of namespaces, whose commands run on `cores`. It sees its `folder` as `root/local`."""

    def __init__(self, name: str, root: Path, variables: dict[str, str], cores: Sequence[int]):
        self.folder, self._local = root / name, root / "local"
        self._variables, self._cores = variables, ",".join(map(str, cores))
        self.folder.mkdir()
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n127.0.1.1 {name}\n")
        (self.folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        # Without this file in its home, Ray asks cloud metadata services where it runs.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        words = [*UNSHARE, "bash", "-ec", BOOT, "boot", name, self.folder, self._local]
        self._boot = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self._boot.stdout.readline():
            raise RuntimeError(f"the host {name} could not be set up")
        self.pid = psutil.Process(self._boot.pid).children()[0].pid

    def start(self, words: Sequence[object], env: dict[str, str] | None = None, **options):
        """Start a command, with the options of `Popen`. Signal it by `process_of`."""
        enter = f"nsenter --target {self.pid} --net --mount --uts --pid taskset -c {self._cores}"
        words = [*enter.split(), "env", "-C", self._local, *words]
        variables = self._variables | (env or {})
        return subprocess.Popen(list(map(str, words)), env=variables, text=True, **options)

    def run(self, words: Sequence[object], env: dict[str, str] | None = None, seconds: float = 600):
        """Run a command to its end, and return it as `subprocess.run` does."""
        process = self.start(words, env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        try:
            printed = process.communicate(timeout=seconds)
        except BaseException:
            with suppress(psutil.Error):
                process_of(process).kill()
            raise
        return subprocess.CompletedProcess(words, process.returncode, *printed)

    def configure(self, *commands: str) -> None:
        if (done := self.run(["sh", "-ec", "\n".join(commands)])).returncode:
            raise RuntimeError(f"{commands} failed: {done.stderr}")

    def processes(self) -> list[psutil.Process]:
        """List all that has been started on this host."""
        own, found = Path(f"/proc/{self.pid}/ns/pid").readlink(), []
        for process in psutil.process_iter():
            with suppress(OSError):
                if Path(f"/proc/{process.pid}/ns/pid").readlink() == own:
                    found += [process] * (process.pid != self.pid)
        return found

    def crash(self) -> None:
        """Kill the host's processes. Its network stays, for a replacement."""
        while victims := self.processes():
            for process in victims:
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(victims, timeout=1)

    def close(self) -> None:
        self._boot.communicate()  # when a namespace's first process ends, so do all others


def process_of(started: subprocess.Popen) -> psutil.Process:
    """Return the command's own process, of which `Host.start` gives the parent."""
    parent = psutil.Process(started.pid)
    while not (children := parent.children()):
        if started.poll() is not None:
            raise psutil.NoSuchProcess(started.pid)
    return children[0]
