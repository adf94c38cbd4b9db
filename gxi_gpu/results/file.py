"""The result file, `PREFIX.h5`. docs/result-file.md describes the format."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from gxi_gpu.engine.describe import VARIANT_TYPES, Listed
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.errors import InputError
from gxi_gpu.formats.genes import GENE_TYPES
from gxi_gpu.io.files import PathLike
from gxi_gpu.io.hdf5 import json_bytes, new_hdf5
from gxi_gpu.results.about import About
from gxi_gpu.results.data import Data, ResultData, Signals

FORMAT, FORMAT_VERSION = "gxi-result", 2


def write_result(path: Path, result: ResultData) -> None:
    variants = result.variants.astype(object).where(result.variants.notna(), None)
    listed = result.listed._asdict() | result.listed.cells._asdict() | {"cells": None}
    arrays = {
        "about": json_bytes(result.about.as_json()),
        "log": json_bytes(result.log),
        "variants": json_bytes({"row": result.variants.index.tolist(), **variants.to_dict("list")}),
        "null_maxima": result.null_maxima,
        "listed/p_fwer": result.p_fwer,
        **{f"listed/{name}": values for name, values in listed.items() if values is not None},
        **{f"records/{name}": values for name, values in result.records._asdict().items()},
        **{f"peaks/{name}": values for name, values in result.peaks._asdict().items() if result.about.sample},
    }
    if result.signals:
        arrays["signals/owners"], *frames = result.signals
        for name, frame in zip(Signals._fields[1:], frames, strict=True):
            arrays |= {f"signals/{name}/{title}": column.to_numpy() for title, column in frame.items()}
    if result.genes is not None:
        arrays["genes"] = json_bytes(result.genes.to_dict("list"))
    with new_hdf5(path) as (file, _):
        file.attrs["format"], file.attrs["format_version"] = np.bytes_(FORMAT), FORMAT_VERSION
        for name, values in arrays.items():
            file.create_dataset(name, data=values, fletcher32=values.size > 0)


def result_path(name: PathLike) -> Path:
    path = Path(name).expanduser()
    return path if path.is_file() or path.suffix == ".h5" else Path(f"{path}.h5")


def read_result(path: PathLike, kind: type[Data]) -> Data:
    path = result_path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            _check_format(path, file)
            names = "about", "log", "variants", *["genes"] * ("genes" in file)
            texts = {name: json.loads(file[name][()].tobytes()) for name in names}
            signals = _read_signals(file["signals"]) if "signals" in file else None
            arrays = {name: file["listed"][name][()] for name in file["listed"] if name != "p_fwer"}
            records = Records(*(file["records"][name][()] for name in Records._fields))
            about, peaks = About.from_json(texts["about"]), Ranking.empty()
            if about.sample:
                peaks = Ranking(*(file["peaks"][name][()] for name in Ranking._fields))
        types = VARIANT_TYPES | {"main_effect": float}
        cells_type = about.trait.cells_type
        cells = cells_type(**{name: arrays.pop(name) for name in cells_type._fields if name in arrays})
        variants = pd.DataFrame(texts["variants"]).astype(types).set_index("row").rename_axis(None)
        genes = pd.DataFrame(texts["genes"]).astype(GENE_TYPES) if "genes" in texts else None
        return kind(
            Listed(cells=cells, **arrays), variants, records, peaks, about, texts["log"], signals, genes
        )
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: permission denied.") from error
    except (OSError, KeyError, RuntimeError, TypeError, UnicodeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged, or is not a result of gxi scan.") from error


def _read_signals(group: h5py.Group) -> Signals:
    frames = (
        {title: column[()] for title, column in group.get(name, {}).items()} for name in Signals._fields[1:]
    )
    return Signals(group["owners"][()], *map(pd.DataFrame, frames))


def _check_format(path: Path, file: h5py.File) -> None:
    if file.attrs.get("format") != FORMAT.encode():
        raise InputError(f"{path} is not a result of gxi scan. Give the PREFIX.h5 that a scan wrote.")
    if file.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {file.attrs['format_version']}, and this gxi reads up to "
            f"{FORMAT_VERSION}. Upgrade gxi."
        )
