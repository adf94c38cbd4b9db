"""A command's output files: claimed before the work starts, and written all at once when it is done."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd
from filelock import FileLock, Timeout

from gxi_gpu.api.ownership import checksum_line, is_own
from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.io.files import PathLike, Writer, probe, remove_abandoned, replace_all
from gxi_gpu.io.log import journal
from gxi_gpu.io.tsv import write_tsv
from gxi_gpu.options import Options, Output
from gxi_gpu.store.opening import genotype_paths

Content: TypeAlias = pd.DataFrame | list[str] | bytes | Writer  # a table, lines of text, or anything else


class Claim:
    """A context manager. Entering it fails if the files are unwritable, in use, or already there.

    `force` replaces only earlier output of the same kind. `hdf5_format` is as for `is_own`.
    """

    def __init__(
        self,
        prefix: PathLike,
        suffixes: Sequence[str],
        force: bool,
        inputs: Iterable[Path] = (),
        hdf5_format: str | None = None,
    ) -> None:
        self.prefix, self.force = os.path.expanduser(prefix), force  # noqa: PTH111 (keeps a trailing slash)
        self._suffixes, self._inputs, self._format = suffixes, inputs, hdf5_format
        self._lock_path = self.path(f"{suffixes[0]}.lock")
        self._lock = FileLock(self._lock_path, blocking=False)

    def path(self, suffix: str) -> Path:
        return Path(self.prefix + suffix)

    def __enter__(self) -> Self:
        folder = self._lock_path.parent
        if not os.path.basename(self.prefix):  # noqa: PTH119
            raise InputError(f"--out is {self.prefix!r}; it must end in a name, as in {folder / 'run'}.")
        if not folder.is_dir():
            raise InputError(f"--out is {self.prefix!r}, but there is no folder {folder}. Make it first.")
        try:
            if self._lock_path.exists() and self._lock_path.stat().st_size:  # gxi's own is empty
                raise foreign_error(self._lock_path)
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"Another gxi is writing {self.prefix}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
        with contextlib.ExitStack() as undo:
            undo.callback(self.__exit__)
            self._make_way()
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self._lock_path.unlink()
        self._lock.release()

    def _may_replace(self) -> bool:
        return self.force

    def _make_way(self) -> None:
        paths = [self.path(suffix) for suffix in self._suffixes]
        earlier = [path for path in paths if path.exists()]
        for path in paths:
            if path.is_dir() or any(_same_file(source, path) for source in self._inputs):
                raise InputError(
                    f"{path} is {'a folder' if path.is_dir() else 'an input'}. Choose another --out."
                )
        self.require_own(self._suffixes)
        if earlier and not self._may_replace():
            raise exists_error(earlier[0])
        for path in paths:
            remove_abandoned(path)
        probe(paths[0])

    def require_own(self, suffixes: Iterable[str]) -> None:
        """Before replacing or removing them too, as a file may have come during the work."""
        for suffix in suffixes:
            if self.path(suffix).exists() and not is_own(self.prefix, suffix, self._format):
                raise foreign_error(self.path(suffix))

    def write_all(self, contents: Mapping[str, Content]) -> list[Path]:
        """By suffix. Returns the paths."""
        self.require_own(contents)
        writers = {self.path(suffix): _writer(content) for suffix, content in contents.items()}
        replace_all(writers)
        return list(writers)


def _same_file(one: Path, other: Path) -> bool:
    """Even one that is yet to be written, as that of --model may be."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def foreign_error(path: Path) -> InputError:
    return InputError(
        f"{path} exists, and is not this command's own output, so gxi will not replace it. Move it, or "
        "choose another --out."
    )


def exists_error(path: Path) -> InputError:
    return InputError(f"{path} exists. Give --force to replace it, or choose another --out.")


def _writer(content: Content) -> Writer:
    if isinstance(content, pd.DataFrame):
        return lambda path: write_tsv(path, [content])
    if isinstance(content, list):
        return lambda path: path.write_text("".join(f"{line}\n" for line in content), encoding="utf-8")
    if isinstance(content, bytes):
        return lambda path: path.write_bytes(content)
    return content


def input_paths(genotypes: Any, *options: Options) -> list[Path]:
    """The files that a command reads, and so must never write."""
    main = genotype_paths(genotypes)
    beside = [path.with_suffix(suffix) for path in main for suffix in (".bim", ".fam")]
    return [*main, *beside, *(path for own in options for path in own.files().values())]


@contextlib.contextmanager
def outputs(
    output: Output, suffixes: Sequence[str], options: Options, genotypes: Any
) -> Iterator[dict[str, Content]]:
    """Fill the dictionary by suffix; the one that ends in .log gets the run's messages.

    With no `out`, nothing is written.
    """
    contents: dict[str, Content] = {}
    if output.out is None:
        yield contents
        return
    inputs = input_paths(genotypes, options, output)
    with Claim(output.out, suffixes, output.force, inputs) as claim, journal(options) as lines:
        yield contents

        def write_and_sum(suffix: str, write: Writer, path: Path) -> None:
            write(path)
            lines.append(checksum_line(suffix, path))

        contents |= {s: functools.partial(write_and_sum, s, c) for s, c in contents.items() if callable(c)}
        contents |= {suffix: lines for suffix in suffixes if suffix.endswith(".log")}
        log_written(claim.write_all(contents))


def log_written(paths: Iterable[Path]) -> None:
    log.info(f"Wrote {', '.join(map(str, paths))}.")
