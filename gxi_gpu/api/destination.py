"""The files of a scan."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from gxi_gpu.api.outputs import Claim, Content, exists_error
from gxi_gpu.io import log
from gxi_gpu.io.files import PathLike, Writer
from gxi_gpu.io.tsv import write_tsv
from gxi_gpu.results.columns import loci_table, pairs_table, strong_table
from gxi_gpu.results.data import ResultData
from gxi_gpu.results.file import FORMAT, read_result, write_result

SUFFIXES = (".pairs.tsv", ".loci.tsv", ".strong.tsv", ".h5", ".log", ".html")
_ROWS_AT_ONCE = 100_000


class Destination(Claim):
    def __init__(
        self,
        prefix: PathLike,
        force: bool,
        inputs: Iterable[Path] = (),
        resumes: bool = False,
        may_be_done: bool = False,
    ) -> None:
        """`resumes` promises that a checkpoint will be used or refused. Otherwise it is earlier output.

        `may_be_done` promises a call of `is_done`, which judges earlier output instead.
        """
        super().__init__(prefix, (*SUFFIXES, ".checkpoint"), force, inputs, FORMAT)
        self.checkpoint, self._resumes, self._may_be_done = self.path(".checkpoint"), resumes, may_be_done

    def is_done(self, identity: str, shard: tuple[int, int]) -> bool:
        """Whether this very scan is here already, so that shards or many traits can be run again."""
        if not self._may_be_done or self._has_leave():
            return False
        earlier = [path for path in map(self.path, SUFFIXES) if path.exists()]
        if self.path(".h5") in earlier:
            about = read_result(self.path(".h5"), ResultData).about
            if (about.identity, about.shard) == (identity, shard):
                return True
        if earlier:
            raise exists_error(earlier[0])
        return False

    def _may_replace(self) -> bool:
        return self._may_be_done or self._has_leave()

    def _has_leave(self) -> bool:
        # Beside a checkpoint, output is unfinished: the checkpoint goes only once all of it is written.
        return self.force or (self._resumes and self.checkpoint.exists())

    def write(self, result: ResultData, report: bool) -> list[Path]:
        """The report comes after the result's own files, and cannot cost them."""
        self.require_own(self._suffixes)
        contents: dict[str, Content] = {}
        if not result.is_shard:
            contents[".pairs.tsv"] = _in_parts(pairs_table, result, len(result.listed.stat))
            contents[".loci.tsv"] = _in_parts(loci_table, result, len(result.grouping.leads))
            contents[".strong.tsv"] = strong_table(result)
        written = self.write_all(
            contents | {".h5": lambda path: write_result(path, result), ".log": result.log}
        )
        for stale in set(map(self.path, SUFFIXES)).difference(written):
            stale.unlink(missing_ok=True)
        if report and not result.is_shard:
            written += self._write_report(result)
        self.checkpoint.unlink(missing_ok=True)
        return written

    def _write_report(self, result: ResultData) -> list[Path]:
        try:
            from gxi_gpu.report.page import render_page

            return self.write_all({".html": render_page(result)})
        except Exception as error:  # whatever it is, the scan that it reports on has succeeded
            log.warning(
                f"The report was not written ({type(error).__name__}: {error}). The other files are "
                f"complete, and gxi report {self.path('.h5')} tries again."
            )
            return []


def _in_parts(table: Callable[[ResultData, slice], pd.DataFrame], result: ResultData, size: int) -> Writer:
    parts = (
        table(result, slice(start, start + _ROWS_AT_ONCE)) for start in range(0, size or 1, _ROWS_AT_ONCE)
    )
    return lambda path: write_tsv(path, parts)
