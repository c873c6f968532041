"""The machine that trailmix runs on: instruction set, threads and memory."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import psutil

from trailmix import _core
from trailmix.base.arguments import whole_number

if _forced := os.environ.get("TRAILMIX_ISA"):
    _core.set_isa(_forced)

_ALWAYS_FITS = 64 * 2**20
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


class LimitError(MemoryError, ValueError):
    """A request is past a stated limit, or needs more memory than there is."""


def build_info() -> dict[str, Any]:
    """The instruction set in use, those on offer, the default thread count and the compiler.

    Set ``TRAILMIX_ISA`` to one of ``available_isas`` before the import to force a lower one.
    """
    return {
        "isa": _core.active_isa(),
        "available_isas": _core.available_isas(),
        "openmp": _core.has_openmp(),
        "threads": resolve_threads(None),
        "compiler": _core.compiler,
    }


def resolve_threads(n_threads: int | None) -> int:
    """The threads to use. None and -1 follow OMP_NUM_THREADS, threadpoolctl and CPU affinity."""
    if n_threads is None or n_threads == -1:
        return _core.resolve_threads(0)
    return _core.resolve_threads(whole_number("n_threads", n_threads, 1, 1024))


def _container_limits() -> Iterator[int]:
    """The memory limits of this process's control group, and of each group around it."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2 has one hierarchy for all controllers
            root, name = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):  # a container may see only the last of these
            file = root / folder / name
            limit = file.read_text().strip() if os.access(file, os.R_OK) else "max"
            if limit.isdigit():
                yield int(limit)


def free_memory() -> int:
    """Bytes that this process may still take, given the machine, its container and its ulimit."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    room += [limit - used.rss for limit in _container_limits()]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - used.vms)
    return max(0, min(room))


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse, before anything is allocated, a job that cannot fit."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise LimitError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB is free; {remedy}"
        )
