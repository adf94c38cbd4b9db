"""Deciding what a trait's values mean: case and control, a measurement, or classes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import Column, Entries, some, to_number
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array
from gxi_gpu.options import StudyOptions
from gxi_gpu.study.missing import settled
from gxi_gpu.study.study import CodedTrait

MAX_CLASSES = 20
WILDEST = 2000  # the widest range, in standard deviations of all but the outer 1% on each side
STRONG_SKEW = 1.0

CASE_WORDS = {"case", "cases", "affected", "yes", "y", "true", "t"}
CONTROL_WORDS = {"control", "controls", "ctrl", "unaffected", "no", "n", "false", "f"}


def code_trait(column: Column, chosen: Array, options: StudyOptions, many_classes: bool) -> CodedTrait:
    """The trait of every genotyped sample, NaN where it is missing. `chosen` are those not yet left out.

    Numbers are judged on all samples, so that a subset cannot change what 1 means.
    """
    column = settled(column, options, is_trait=True)
    cells = column.cells()
    is_number = np.isfinite(cells.numbers)
    if options.quantitative or is_number.all() or len(np.unique(cells.numbers[is_number])) > 3:
        refuse_words(column, cells)
        return _numeric(column, cells.per_sample(cells.numbers), options)
    cells = replace(column, values=np.where(chosen, column.words(), "")).cells()
    return _worded(column, cells, options, many_classes)


def refuse_words(column: Column, cells: Entries) -> None:
    for row in np.flatnonzero(np.isnan(cells.per_sample(cells.numbers)) & (cells.codes >= 0))[:1]:
        raise InputError(f"{column.cell(row)} among numbers. Correct it, or write NA if it is missing.")


def _numeric(column: Column, values: Array, options: StudyOptions) -> CodedTrait:
    distinct = np.unique(values[~np.isnan(values)])
    if options.quantitative:
        if options.case is not None:
            raise InputError("--case is for a case-control trait, and --quantitative for a measurement.")
        return CodedTrait(column.name, values, kind="quantitative")
    case = None if options.case is None else to_number(str(options.case).lower().replace("true", "1"))
    if column.plink and set(distinct) <= {0, 1, 2} and 0 in distinct and (case is None or 2 in distinct):
        if distinct.tolist() == [0, 1]:
            raise InputError(
                f"{column.label} holds only 0 and 1, which to PLINK are missing and control. If 1 means a "
                "case, say so with --case 1."
            )
        values, distinct = np.where(values == 0, np.nan, values), distinct[1:]
    if odd := _missing_codes(distinct):
        codes = ",".join(f"{value:g}" for value in odd)
        raise InputError(
            f"{column.label} holds {some(distinct)}. If it is case and control, and {codes} means missing, "
            f"add --missing-phenotype {codes}. If these are measurements, add --quantitative."
        )
    if len(distinct) > 2:
        if case is not None:
            raise InputError(
                f"--case needs a trait with two values, but {column.label} holds {some(distinct)}."
            )
        return CodedTrait(column.name, values, kind="quantitative")
    if case is None:
        if not (set(distinct) <= {0, 1} or set(distinct) <= {1, 2} or len(distinct) == 1):
            raise _which_is_a_case(column, [f"{value:g}" for value in distinct[::-1]])
        case = 2 if 2 in distinct or column.plink else 1
    elif len(distinct) == 2 and case not in distinct:
        raise InputError(f"--case is {options.case!r}, but {column.label} holds {some(distinct)}.")
    _log_coding(column, [f"{case:g}"], [f"{value:g}" for value in distinct if value != case])
    return CodedTrait(column.name, np.where(np.isnan(values), np.nan, values == case), kind="binary")


def _missing_codes(distinct: Array) -> list[float]:
    """Where a few whole numbers may be two classes and codes for missing, the likely codes."""
    if not 3 <= len(distinct) <= 5 or (distinct != np.rint(distinct)).any():
        return []
    classes = next((pair for pair in ((1, 2), (0, 1)) if np.isin(pair, distinct).all()), None)
    is_score = np.diff(distinct).max() == 1 and distinct[0] != -1  # such as 0 to 3, or -2 to 2
    if len(distinct) > 3 and (classes is None or is_score):
        return []
    return [value for value in distinct if value not in (classes or distinct[:2])]


def _worded(column: Column, cells: Entries, options: StudyOptions, many_classes: bool) -> CodedTrait:
    keys = [word.casefold() for word in cells.words]
    spelling = dict(zip(reversed(keys), reversed(cells.words), strict=True))
    classes = sorted(spelling)
    names = [spelling[key] for key in classes]
    known = set(classes) <= CASE_WORDS | CONTROL_WORDS
    if len(classes) > 2 and not known:
        if many_classes and len(classes) <= MAX_CLASSES and options.case is None:
            codes = np.array([classes.index(key) for key in keys])
            return CodedTrait(column.name, cells.per_sample(codes), kind="categorical", classes=tuple(names))
        rarest = int(np.bincount(cells.codes[cells.codes >= 0]).argmin())
        raise InputError(
            f"{column.label} holds {len(classes):,} different values, {some(names, 8)}, but a trait is two "
            f"classes or numbers. The rarest is at {column.cell(int(np.argmax(cells.codes == rarest)))}. "
            "Correct it, keep two classes with --keep, or name the values to leave out with "
            "--missing-phenotype."
        )
    if options.case is not None:
        cases = {str(options.case).strip().casefold()}
        if not cases & set(classes) and len(classes) > 1:
            raise InputError(f"--case is {options.case!r}, but {column.label} holds {some(names)}.")
        if known and len(classes) > 2:
            cases = CASE_WORDS if cases <= CASE_WORDS else CONTROL_WORDS
    elif known or len(classes) < 2:
        cases = CASE_WORDS
    else:
        raise _which_is_a_case(column, names)
    _log_coding(
        column, *([spelling[key] for key in classes if (key in cases) == side] for side in (True, False))
    )
    return CodedTrait(column.name, cells.per_sample(np.array([key in cases for key in keys])), kind="binary")


def _which_is_a_case(column: Column, names: list[str]) -> InputError:
    # The example may be copied, so it never makes cases of the controls.
    first, second = (name.casefold() for name in names)
    likely = names[1] if first in CONTROL_WORDS or second in CASE_WORDS else names[0]
    example = f'"{likely}"' if " " in likely else likely
    return InputError(
        f"{column.label} holds {names[0]!r} and {names[1]!r}. Say which means a case, as in --case {example}."
    )


def _log_coding(column: Column, cases: list[str], controls: list[str]) -> None:
    if cases and controls:
        log.info(f"{column.label} is the trait: {some(cases)} is a case and {some(controls)} a control.")


def finish_trait(trait: CodedTrait, label: str, options: StudyOptions, must_vary: bool) -> CodedTrait:
    """Check, describe and transform the trait of the analysed samples."""
    if must_vary and not np.ptp(trait.values):
        what = ("a control", "a case")[int(trait.values[0])] if trait.kind == "binary" else "the same"
        raise InputError(
            f"{label} has only one class: each of the {len(trait.values):,} analysed samples is {what}. "
            "Choose another trait with --pheno and --pheno-name, or check the filters."
        )
    if trait.kind == "quantitative":
        return _finish_measurement(trait, label, options)
    if options.rank_transform:
        raise InputError(f"--rank-transform is for a quantitative trait, but {label} holds classes.")
    if not trait.classes:
        cases = int(trait.values.sum())
        log.info(f"The trait has {cases:,} cases and {len(trait.values) - cases:,} controls.")
        return trait
    present, codes, counts = np.unique(trait.values.astype(int), return_inverse=True, return_counts=True)
    classes = tuple(trait.classes[code] for code in present)
    sizes = ", ".join(f"{count:,} {name!r}" for name, count in zip(classes, counts, strict=True))
    log.info(f"{label} is the trait, with the classes {sizes}.")
    return trait._replace(values=codes.astype(np.float64), classes=classes)


def _finish_measurement(trait: CodedTrait, label: str, options: StudyOptions) -> CodedTrait:
    values = trait.values
    mean, spread = values.mean(), values.std()
    log.info(
        f"{label} is the trait, and is quantitative: {len(values):,} values from {values.min():.6g} to "
        f"{values.max():.6g}, with mean {mean:.6g} and standard deviation {spread:.6g}."
    )
    if options.rank_transform:
        log.info("The trait is replaced by its normal scores.")
        return trait._replace(values=normal_scores(values))
    _refuse_wild_values(values, label)
    skew = np.mean(((values - mean) / (spread or 1)) ** 3)
    if abs(skew) > STRONG_SKEW:
        log.warning(
            f"The trait is strongly skewed (skewness {skew:.1f}), and interaction depends on the scale. "
            "Check it for outliers and codes that mean missing, or use --rank-transform."
        )
    return trait


def _refuse_wild_values(values: Array, label: str) -> None:
    """The range is cut into steps, for exact sums. One wild value would make those coarse for the rest."""
    bulk = bulk_of(values)
    if len(bulk) > 2 and 0 < WILDEST * bulk.std() < np.ptp(values) and np.ptp(bulk):
        wildest = max(values.min(), values.max(), key=lambda value: abs(value - bulk.mean()))
        raise InputError(
            f"{label} holds {wildest:.10g}, while nearly all its values lie from {bulk[0]:.6g} to "
            f"{bulk[-1]:.6g}. If that is a code for missing, give --missing-phenotype {wildest:.10g}. "
            "If it is a measurement, take logarithms or give --rank-transform."
        )


def bulk_of(values: Array) -> Array:
    """In order, without the outer 1% on each side."""
    n_trimmed = -(-len(values) // 100)
    return np.sort(values)[n_trimmed:-n_trimmed]


def normal_scores(values: Array) -> Array:
    """Blom's scores; tied values share their mean rank."""
    from scipy.special import ndtri

    return ndtri((pd.Series(values).rank().to_numpy() - 3 / 8) / (len(values) + 1 / 4))
