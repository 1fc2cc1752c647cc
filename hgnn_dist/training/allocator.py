"""Keeping a step's buffers for the next step."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Let glibc hold up to 256 MB of freed memory, for the rest of the process.

    By default it hands a step's buffers back to the kernel, and the next step takes a page fault
    on every page of them again. That can be a fifth of an epoch.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # the most that glibc allows
        mallopt(M_TRIM_THRESHOLD, 256 * 2**20)
