"""A time to an event, which may be censored."""

import dataclasses

import numpy as np

from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import Column, some, to_number
from gxi_gpu.formats.layout import plain
from gxi_gpu.io import log
from gxi_gpu.native.bits import Array
from gxi_gpu.options import StudyOptions
from gxi_gpu.study.cox import RiskSets
from gxi_gpu.study.missing import settled
from gxi_gpu.study.study import CodedTrait
from gxi_gpu.study.traits import CASE_WORDS, CONTROL_WORDS, refuse_words

# Words for the event, and for its absence. What an answer means depends on the column's name.
_ANSWERS = CASE_WORDS | {"1"}, CONTROL_WORDS | {"0"}
_STATES = {"event", "dead", "died", "death", "deceased"}, {"censored", "censor", "alive", "living"}


def code_times(column: Column, event: Column | None, options: StudyOptions) -> CodedTrait:
    """For every genotyped sample. `values` are the times, and NaN where the time or the event is missing."""
    if options.rank_transform or options.quantitative:
        raise InputError(
            "A censored time is neither --quantitative nor for --rank-transform. Leave that out."
        )
    column = settled(column, dataclasses.replace(options, quantitative=True), is_trait=True)
    refuse_words(column, cells := column.cells())
    times = cells.per_sample(cells.numbers)
    for row in np.flatnonzero(times < 0)[:1]:
        raise InputError(
            f"{column.cell(row)}, but a time cannot be negative. Correct it, or give --missing-phenotype."
        )
    events = (
        np.ones(len(times)) if event is None else _events(settled(event, options, is_trait=True), options)
    )
    if (end := options.censor_at) is not None:
        times, events = np.minimum(times, end), events * (times < end)
    return CodedTrait(column.name, np.where(np.isnan(events), np.nan, times), "survival", events=events)


def _key(word: object) -> str:
    number = to_number(str(word))
    return str(word).strip().casefold() if np.isnan(number) else f"{number:g}"


def _events(column: Column, options: StudyOptions) -> Array:
    cells = column.cells()
    keys = [_key(cells.word(index)) for index in range(len(cells.words))]
    held, about_censoring = (
        some(sorted(set(keys))),
        any(stem in plain(column.name) for stem in ("cens", "cnsr")),
    )
    if options.case is not None:
        if (seen := {_key(options.case)}).isdisjoint(keys):
            raise InputError(f"--case is {options.case!r}, but {column.label} holds {held}.")
    elif set(keys) <= set.union(*_STATES):
        seen = _STATES[0]
    elif set(keys) <= set.union(*_ANSWERS) and not about_censoring and "alive" not in plain(column.name):
        seen = _ANSWERS[0]
    else:
        raise InputError(
            f"{column.label} holds {held or 'nothing'}, and it is unclear which means the event. "
            "Name that value with --case; any other then means censored."
        )
    log.info(f"In {column.label}, {some(sorted(seen.intersection(keys))) or 'no value'} means the event.")
    return cells.per_sample(np.array([key in seen for key in keys], np.float64))


def finish_times(trait: CodedTrait, label: str) -> CodedTrait:
    """For the analysed samples. The values become log-rank scores, which any method can sum."""
    times, events = trait.values, np.asarray(trait.events)
    risk_sets = RiskSets(times, events, np.zeros(len(times), np.intp))
    scores = events - risk_sets.at(np.zeros(len(times))).expected if events.any() else events
    if np.ptp(scores) < 1e-9:
        cause = "every sample has the same time" if events.any() else "no analysed sample has the event"
        raise InputError(f"{label} cannot be analysed: {cause}. Check --event-name and the filters.")
    log.info(
        f"{label} is the trait, and is a time from {times.min():.6g} to {times.max():.6g}: "
        f"{int(events.sum()):,} events, and {int((events == 0).sum()):,} censored."
    )
    return trait._replace(values=scores, times=times)
