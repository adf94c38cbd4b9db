"""Getting a study's null model: by fitting it, or from the file of --model.

The file is HDF5. `layout` is JSON that spells out the records, and refers to the arrays by their numbers.
"""

import dataclasses
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.io import log
from gxi_gpu.io.files import creating, probe
from gxi_gpu.io.hdf5 import json_bytes, new_hdf5
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.choosing import choose_model
from gxi_gpu.null_model.conditioning import conditioned_pairs
from gxi_gpu.null_model.covariance import Covariance, Kin
from gxi_gpu.null_model.design import Design, Term
from gxi_gpu.null_model.kinds import trait_of
from gxi_gpu.null_model.model import Fitted, NullModel, Summary
from gxi_gpu.null_model.regression import Basis, Fit, LogisticFit
from gxi_gpu.null_model.strong import StrongPair
from gxi_gpu.options import ModelOptions, Options, split_names
from gxi_gpu.study.relationships import relationships_digest
from gxi_gpu.study.study import Study

FORMAT, FORMAT_VERSION = "gxi-model", 1
_RECORDS = {
    kind.__name__: kind
    for kind in (Fitted, Summary, StrongPair, Fit, LogisticFit, Design, Term, Basis, Covariance, Kin)
}


def fit_null_model(study: Study, options: ModelOptions, memory: int, threads: int = 1) -> NullModel:
    """The model that the options ask for, with its log. `memory` bounds its threads' work, in bytes."""
    genome = study.genome() if study.genome and options.automatic else study
    pairs = conditioned_pairs(genome, options.condition_pairs)
    choose = functools.partial(choose_model, study, genome, options, pairs, memory, threads)
    if (path := options.files().get("model")) is None:
        return NullModel(trait_of(study), choose(), memory)
    key, is_new = _key(study, genome, options, pairs), not path.exists()
    if is_new:
        probe(path)
        with log.journal(Options()) as lines:
            start, fitted = len(lines), choose()
        with creating(path) as temporary:
            _write(temporary, [key, lines[start:], fitted])
        del fitted
    # Shards that start together may each fit one. All go on with the first that was written.
    theirs, lines, fitted = _read(path)
    for what in (what for what in key if key[what] != theirs.get(what)):
        raise InputError(
            f"{path} is the null model of another study: {what} differ. Give --model a new name."
        )
    log.info(f"The null model {'is saved in' if is_new else 'comes from'} {path}.")
    for line in () if is_new else lines:
        log.repeat(line)
    return NullModel(trait_of(study), fitted, memory)


def _key(study: Study, genome: Study, options: ModelOptions, pairs: Array) -> dict[str, str]:
    def digest(*arrays: Any) -> str:
        return hashlib.sha256(b"".join(np.asarray(own, "<f8").tobytes() for own in arrays)).hexdigest()

    columns = [own for _, own in study.covariates.items()] + [study.strata] * (study.strata is not None)
    numbers = [own if pd.api.types.is_numeric_dtype(own) else pd.factorize(own)[0] for own in columns]
    return {
        "its genotypes, samples or trait": f"{study.fingerprint} {genome.fingerprint}",
        "its covariates or strata": f"{digest(*numbers)} {list(study.covariates)}",
        "its relationships": options.kinship_keyword or relationships_digest(options.kinship),
        "its --pcs or --condition": f"{options.pcs} {split_names(options.condition)}",
        "its --condition-pairs": digest(pairs),
    }


def _write(path: Path, contents: list[Any]) -> None:
    arrays: list[Array] = []

    def spelt(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"array": len(arrays) - 1}
        if (name := type(value).__name__) not in _RECORDS:
            return list(map(spelt, value)) if isinstance(value, list | tuple) else value
        if isinstance(value, Design):
            value = value.strata, value.terms
        elif isinstance(value, Fit):
            value = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return {"record": name, "fields": list(map(spelt, value))}

    layout = json_bytes(spelt(contents))
    with new_hdf5(path) as (file, _):
        file.attrs["format"], file.attrs["format_version"] = np.bytes_(FORMAT), FORMAT_VERSION
        for name, values in (("layout", layout), *enumerate(arrays)):
            file.create_dataset(str(name), data=values, fletcher32=values.size > 0)


def _read(path: Path) -> list[Any]:
    def built(found: dict[str, Any]) -> Any:
        if "record" in found:
            return _RECORDS[found["record"]](*found["fields"])
        return file[str(found["array"])][()] if "array" in found else found

    foreign = InputError(f"{path} is damaged, or is not a null model of gxi's. Give --model a new name.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            if file.attrs.get("format") != FORMAT.encode():
                raise foreign
            if file.attrs["format_version"] != FORMAT_VERSION:
                raise InputError(f"{path} is from another version of gxi. Give --model a new name.")
            return list(json.loads(file["layout"][()].tobytes(), object_hook=built))
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: permission denied.") from error
    except (OSError, KeyError, RuntimeError, TypeError, UnicodeError, json.JSONDecodeError) as error:
        raise foreign from error
