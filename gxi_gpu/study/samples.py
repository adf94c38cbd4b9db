"""Choosing the analysed samples, with their trait, covariates, strata and factors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gxi_gpu.errors import InputError
from gxi_gpu.formats.columns import Column, some
from gxi_gpu.formats.genotypes import Genotypes
from gxi_gpu.formats.layout import SEX_NAMES, plain
from gxi_gpu.formats.plink_tables import code_sex
from gxi_gpu.formats.text import is_path
from gxi_gpu.io import log
from gxi_gpu.io.log import counted
from gxi_gpu.native.bits import Array
from gxi_gpu.options import ModelOptions, StudyOptions, split_names
from gxi_gpu.study.covariates import as_covariate, as_strata, crossed
from gxi_gpu.study.matching import Matched, Matcher
from gxi_gpu.study.memo import Memo, once
from gxi_gpu.study.missing import settled
from gxi_gpu.study.study import CodedTrait
from gxi_gpu.study.times import code_times, finish_times
from gxi_gpu.study.traits import code_trait, finish_trait


class Named(NamedTuple):
    """The columns that the options name."""

    trait: list[str]
    event: list[str]
    covariates: list[str]
    strata: list[str]
    factors: list[str]

    @classmethod
    def of(cls, options: StudyOptions) -> "Named":
        trait, event = (
            [] if name is None else list(map(str, name if isinstance(name, list | tuple) else [name]))
            for name in (options.pheno_name, options.event_name)
        )
        if len(trait) > 1 or len(event) > 1:
            raise InputError("This takes one trait. For several, use gxi.scan_traits.")
        if not isinstance(options, ModelOptions):
            return cls(trait, event, [], [], [])
        strata = options.strata if isinstance(options.strata, str) else None
        lists = (
            list(dict.fromkeys(split_names(names))) for names in (options.covar_name, strata, options.env)
        )
        return cls(trait, event, *lists)

    @property
    def all(self) -> list[str]:
        return [name for names in self for name in names]


class Sampler:
    """Narrows `chosen` step by step, and then codes the columns for the samples that are left."""

    def __init__(
        self,
        genotypes: Genotypes,
        options: StudyOptions,
        record: Callable[[str, int], None],
        memo: Memo | None = None,
        others: Sequence[str] = (),
    ) -> None:
        """The samplers of several traits share a `memo`. The first is told what the `others` name."""
        self._options, self._record, self._source = options, record, genotypes.source
        self._named, self.matcher = Named.of(options), Matcher(genotypes, options.id_name)
        self.chosen = np.ones(genotypes.samples.count, bool)
        self.sex = genotypes.samples.sex

        pheno, covar = options.pheno, getattr(options, "covar", None)
        self._all_covariates = covar is not None and not self._named.covariates
        self._covar, self._pheno = once(memo, "sheets", None, lambda: self._read(pheno, covar, others))
        self.sheet = self._pheno or self.matcher.own  # that of the trait
        self._sheets = [
            sheet for sheet in dict.fromkeys((self._covar, self._pheno, self.matcher.own)) if sheet
        ]

        self._trait = CodedTrait("none", np.zeros(len(self.chosen)), kind="binary")
        self._trait_label: str | None = None
        self._covariates: list[Column] = []
        self._strata: list[Column] = []

    def _read(self, pheno: Any, covar: Any, others: Sequence[str]) -> tuple[Matched | None, Matched | None]:
        """With no trait named, any column may be one."""
        wanted, unnamed = [*self._named.all, *others], not (self._named.trait or others)
        read, same = self.matcher.read, is_path(pheno) and is_path(covar) and pheno == covar
        whole = self._all_covariates or (same and unnamed)
        first = None if covar is None else read(covar, "--covar", wanted, every_column=whole)
        if same:
            return first, first
        return first, None if pheno is None else read(pheno, "--pheno", wanted, every_column=unnamed)

    def narrow(self, wanted: Array, step: str, who: str) -> None:
        """Keep the `wanted` samples. `who` describes the others."""
        if lost := int((self.chosen & ~wanted).sum()):
            self.chosen &= wanted
            if not self.chosen.any():
                raise InputError(f"No sample is left to analyse: the last were samples {who}.")
            log.info(f"Left out {counted(lost, 'sample')} {who}.")
            self._record(step, int(self.chosen.sum()))

    def apply_lists(self) -> None:
        if self._options.keep is not None:
            self.narrow(self.matcher.listed(self._options.keep, "--keep"), "--keep", "not listed by --keep")
        if self._options.remove is not None:
            listed = self.matcher.listed(self._options.remove, "--remove")
            self.narrow(~listed, "--remove", "listed by --remove")

    def require_trait(self, need_trait: bool, many_classes: bool) -> None:
        sheet = self.sheet
        need_trait = need_trait or bool(self._pheno or self._named.trait)
        column = self._trait_column(sheet, need_trait)
        if column is None:
            return
        try:
            if self._named.event or self._options.censor_at is not None:
                events = (self.find(name, "--event-name", [sheet]) for name in self._named.event)
                trait = code_times(column, next(events, None), self._options)
            else:
                trait = code_trait(column, self.chosen, self._options, many_classes)
            if np.isnan(trait.values[self.chosen]).all():
                raise InputError(
                    f"There is no trait: {column.label} is missing for every sample. Give a sheet that holds "
                    "it with --pheno, and its column with --pheno-name."
                )
        except InputError:
            if need_trait:
                raise
            return
        self._trait, self._trait_label = trait, column.label
        self.narrow(sheet.rows >= 0, "matched", f"that {sheet.place} lacks")
        self.narrow(~np.isnan(trait.values), "with the trait", "with no value of the trait")

    def possible_traits(self) -> list[str]:
        """The sheet's columns that no option names."""
        sheet, taken = self.sheet, {plain(name) for name in self._named.all}
        if sheet is self.matcher.own or "SEX" in sheet.names:  # PLINK's own column of that name
            taken |= set(SEX_NAMES)
        return [sheet.trait] if sheet.trait else [name for name in sheet.names if plain(name) not in taken]

    def _trait_column(self, sheet: Matched, needed: bool) -> Column | None:
        if self._named.trait:
            return self.find(self._named.trait[0], "--pheno-name", [sheet])
        names = self.possible_traits()
        if len(names) == 1:
            return sheet.find(names[0])
        if not needed:
            return None
        if names:
            raise InputError(
                f"{sheet.place} has several columns that could be the trait: {some(names, 40)}. Choose one "
                "with --pheno-name, or scan them all with --all-pheno."
            )
        raise InputError(
            f"There is no trait in {sheet.place}. Give a sheet that holds it with --pheno, or name its "
            "column with --pheno-name."
        )

    def require_terms(self) -> None:
        """Leave out the samples that lack a covariate or a stratum."""
        names = self._named.covariates
        if self._all_covariates and self._covar:
            taken = {plain(name) for name in (*self._named.all, self._trait.name)}
            names = [name for name in self._covar.names if plain(name) not in taken]
            if not self._covar.names:
                raise InputError(f"{self._covar.place} holds IDs, but no covariate.")
        self._covariates = [self._term(name, "--covar-name") for name in names]
        self._strata = [self._term(name, "--strata") for name in self._named.strata]
        if (strata := getattr(self._options, "strata", None)) is not None and not isinstance(strata, str):
            given = self.matcher.read(strata, "--strata", ())
            self._strata = [
                settled(self.find(name, "--strata", [given]), self._options) for name in given.names
            ]
        if self._options.include_x:
            self._strata.append(self._sex_column())
        for column in self._covariates + self._strata:
            if self._covar and column.place == self._covar.place:
                self.narrow(self._covar.rows >= 0, "with covariates", f"that {self._covar.place} lacks")
            self.narrow(column.filled, f"with {column.name}", f"with no value of {column.name}")

    def _sex_column(self) -> Column:
        if self.sex is None or not self.sex.any():
            columns = (sheet.find(name) for sheet in self._sheets for name in SEX_NAMES)
            found = next((column for column in columns if column and code_sex(column.words()).any()), None)
            self.sex = None if found is None else code_sex(found.words())
            if found and "0" in found.words() and "2" not in found.words():
                raise InputError(
                    f"{found.label} holds 0 and 1. For --include-x, code it 1 or male, 2 or female."
                )
        if self.sex is None:
            raise InputError(
                f"--include-x needs each sample's sex, and {self._source} gives none. Add a column named "
                "sex, with 1 or male and 2 or female, to the --pheno sheet."
            )
        return Column(self._source, "sex", np.array(["", "male", "female"], object)[self.sex])

    def _term(self, name: str, what: str) -> Column:
        column = self.find(name, what, self._sheets)
        if column.label == self._trait_label:
            raise InputError(f"{what} names {name!r}, which is the trait.")
        return settled(column, self._options)

    def find(self, name: str, what: str, sheets: list[Matched]) -> Column:
        for sheet in sheets:
            if column := sheet.find(name):
                return column
        held = "; ".join(f"{sheet.place} has {some(sheet.names, 40) or 'no columns'}" for sheet in sheets)
        several = "," in name and what == "--pheno-name"
        hint = " Several traits need gxi.scan_traits, or gxi scan with no --dry-run or shards." * several
        raise InputError(f"{what} names {name!r}, but there is no such column: {held}.{hint}")

    def trait(self, must_vary: bool) -> CodedTrait:
        trait = self._trait._replace(values=self._trait.values[self.chosen])
        if self._trait_label is None:
            return trait
        if trait.events is not None:
            return finish_times(trait._replace(events=trait.events[self.chosen]), self._trait_label)
        return finish_trait(trait, self._trait_label, self._options, must_vary)

    def covariates(self) -> pd.DataFrame:
        coded = {column.name: as_covariate(self._analysed(column)) for column in self._covariates}
        if coded:
            log.info(f"The covariates are {', '.join(_described(*item) for item in coded.items())}.")
        return pd.DataFrame(coded or None)

    def strata(self) -> pd.Categorical | None:
        strata = crossed([as_strata(column) for column in map(self._analysed, self._strata)])
        if strata is not None:
            names = " and ".join(column.name for column in self._strata)
            log.info(f"There are {len(strata.categories):,} strata, by {names}.")
        return strata

    def factors(self) -> list[Column]:
        return [self._analysed(self._term(name, "--env")) for name in self._named.factors]

    def _analysed(self, column: Column) -> Column:
        return column.take(np.flatnonzero(self.chosen))


def _described(name: str, values: Array | pd.Categorical) -> str:
    return f"{name} ({some(list(values.categories))})" if isinstance(values, pd.Categorical) else name
