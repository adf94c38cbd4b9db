"""A run's messages: for its log file, and for whoever is watching.

They do not pass through `logging` on the way to either, so other libraries cannot lose or repeat one.
"""

import contextlib
import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator

from gxi_gpu.errors import GxiWarning
from gxi_gpu.options import Options, with_keywords
from gxi_gpu.version import __version__

# Each open journal: its thread, the highest level that it drops, whether it is an aside, and its lines.
_journals: dict[object, tuple[threading.Thread, int, bool, list[str]]] = {}
_logger = logging.getLogger("gxi_gpu")
_logger.addHandler(logging.NullHandler())


def _to_python(level: int, message: str) -> None:
    """To the logger `gxi_gpu`; a warning is also a `GxiWarning`, at the caller's own line."""
    _logger.log(level, message)
    frame, depth = sys._getframe(), 1
    while (package := frame.f_globals.get("__package__") or "").startswith("gxi_gpu") and frame.f_back:
        frame, depth = frame.f_back, depth + 1
    # A Dask worker only repeats what its client has been told.
    if level >= logging.WARNING and not package.startswith("distributed"):
        warnings.warn(with_keywords(message), GxiWarning, stacklevel=depth)


show: Callable[[int, str], None] = _to_python  # the command line puts its own here


def info(message: str) -> None:
    _tell(logging.INFO, message)


def warning(message: str) -> None:
    _tell(logging.WARNING, message)


def repeat(line: str) -> None:
    """Say a journal's line again."""
    message = line.removeprefix(worded(logging.WARNING, ""))
    _tell(logging.INFO if message == line else logging.WARNING, message)


def _tell(level: int, message: str) -> None:
    # Other threads may be running scans of their own; a scan's workers carry the name of its thread.
    me = threading.current_thread()
    own = [one for one in list(_journals.values()) if one[0] is me or me.name.startswith(worker_name(one[0]))]
    if all(level > dropped for _, dropped, *_ in own):
        for _, _, aside, lines in reversed(own):
            lines.append(worded(level, message))
            if aside:
                return
        show(level, message)


def worker_name(thread: threading.Thread) -> str:
    return f"gxi-{thread.ident}-"


def worded(level: int, message: str) -> str:
    return "Warning: " * (level >= logging.WARNING) + message


@contextlib.contextmanager
def journal(options: Options, drop: int = 0, aside: bool = False) -> Iterator[list[str]]:
    """The version and the options in effect, and then a line for each message above the level `drop`.

    The messages of an `aside` are neither shown nor kept by the journals around it.
    """
    lines = [f"gxi {__version__}", "Options in effect:", *map("  {}".format, options.as_flags())]
    _journals[key := object()] = threading.current_thread(), drop, aside, lines
    try:
        yield lines
    finally:
        del _journals[key]


def duration(seconds: float) -> str:
    for unit, size, least in (("days", 86400, 2), ("hours", 3600, 1.5), ("minutes", 60, 1.5)):
        if seconds >= least * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} seconds"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
