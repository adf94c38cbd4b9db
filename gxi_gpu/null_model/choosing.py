"""Choosing the null model: covariates, ancestry, relatives, then variants, haplotypes and the spread."""

import functools

import numpy as np

from gxi_gpu.errors import InputError
from gxi_gpu.formats.relationships import Between
from gxi_gpu.io import log
from gxi_gpu.io.log import counted
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.ancestry import Ancestry, ancestry_terms
from gxi_gpu.null_model.conditioning import MAX_CONDITIONED, cells_term
from gxi_gpu.null_model.covariance import Covariance, fit_covariance
from gxi_gpu.null_model.covariates import MAX_COVARIATE_COLUMNS, covariate_design
from gxi_gpu.null_model.design import Design, Term
from gxi_gpu.null_model.draft import SPREAD_ALPHA, Draft
from gxi_gpu.null_model.kinds import trait_of
from gxi_gpu.null_model.kinship import ONE_BLOCK, make_kinship, shows_relatives
from gxi_gpu.null_model.model import Fitted, Summary
from gxi_gpu.null_model.regression import linear_fit
from gxi_gpu.null_model.single_variants import VariantTester, VariantTests, common_variants, inflation
from gxi_gpu.null_model.strong import StrongPair, strong_pairs
from gxi_gpu.options import ModelOptions, split_names
from gxi_gpu.study.study import Study

INFLATED = 1.1
MAX_MIXED_STRATA = 2000
_SIGNIFICANT = 3.84  # a fall in deviance
_LEAST_FOR_A_FIGURE = 200  # common variants


def choose_model(
    study: Study, genome: Study, options: ModelOptions, pairs: Array, memory: int, threads: int
) -> Fitted:
    """`genome` is the study with every variant that the model may use, and `pairs` has rows of it.

    `memory` bounds the work, in bytes.
    """
    given = study.relationships and genome.once("relationships", None, study.relationships)
    tested = np.arange(study.n_variants) if genome is study else genome.find(study.variants["id"])
    named, selects = _named_variants(genome, options)
    test, design = VariantTester(genome, trait := trait_of(study), memory, threads), covariate_design(study)

    draft = Draft(test, trait, design, tested, options.automatic)
    bare = Design(np.zeros_like(design.strata))
    unadjusted = draft if design.n_parameters == 1 else Draft(test, trait, bare, tested, options.automatic)
    before, choices = inflation(genome, unadjusted.tests), _Choices(draft, options, given)
    del unadjusted
    choices.ancestry_and_relatives()
    main_effects = draft.tests.neg_log10_p
    if named:
        draft.limit += len(named)
        draft.add_variants(named)
    if len(pairs):
        draft.add([cells_term(genome, rows, "the interaction") for rows in pairs])
    while not draft.decided and (
        (selects and (draft.select_variants() or draft.select_haplotypes(main_effects)))
        or draft.select_spread_terms()
        or choices.spread(selects)
        or choices.polygenic()
    ):
        pass

    adjusted, enough = draft.adjusted, len(common_variants(genome)) >= _LEAST_FOR_A_FIGURE
    heritability, covariance = _on_its_own_scale(draft)
    after = np.nan if draft.decided else inflation(genome, draft.tests)
    variants = genome.variants["id"].iloc[draft.rows].tolist()
    summary = Summary(
        _strata(draft.plain.design)
        + [term.name for term in draft.plain.design.terms if term.n_variants != 1]
        + ["relatedness"] * bool(adjusted.related or covariance)
        + variants,
        choices.n_components,
        len(variants),
        before if enough and np.isfinite(before) else None,
        after if enough and np.isfinite(after) else None,
        nothing_to_test=bool(draft.decided),
        heritability=heritability,
        spread_terms=_strata(draft.spread) + [term.name for term in draft.spread.terms],
        scanned=adjusted.scanned,
        strong=_strong(draft, main_effects),
    )
    _log_model(study, summary, draft)
    groups = trait.permutation_groups(study, adjusted.fit.design)
    conditioned = study.find(variants) if variants else np.zeros(0, np.intp)
    return Fitted(
        summary, conditioned, main_effects[tested], groups, adjusted.fit, adjusted.spreads, covariance
    )


def _on_its_own_scale(draft: Draft) -> tuple[float | None, Covariance | None]:
    """The trait's heritability, and the covariance for refits: the usual additive one, unless that fails."""
    if not draft.kinship or draft.decided:
        return None, None
    fit, spreads = linear_fit(draft.plain.design, draft.plain.residuals, None), draft.adjusted.spreads
    best = additive = fit_covariance(draft.kinship.additive, fit, spreads)
    if draft.trait.refits_with_kinship:
        shared = fit_covariance(draft.kinship.shared, fit, spreads)
        best = shared if shared.deviance < additive.deviance - _SIGNIFICANT else additive
    return float(additive.shares[0]), best if draft.trait.refits_with_kinship and best.matters else None


class _Choices:
    """The costly parts of the model, which a study gets only if it shows a need for them."""

    def __init__(self, draft: Draft, options: ModelOptions, given: Between | None) -> None:
        self._draft, self._given = draft, given
        self._count = None if options.pcs == "auto" else int(options.pcs)
        self._may_relate = options.automatic and options.kinship_keyword == "auto"
        self._ancestry: Ancestry | None = None

    @property
    def n_components(self) -> int:
        own = self._ancestry and self._ancestry.components
        return sum(term.width for term in self._draft.plain.design.terms if term is own)

    def ancestry_and_relatives(self) -> None:
        draft = self._draft
        if components := self._components(draft.tests):
            draft.add([components])
        related = bool(self._given) or (
            self._may_relate
            and not draft.decided
            and draft.study.once("relatives", None, lambda: shows_relatives(draft.study, draft.test.threads))
        )
        if related is None:
            self._may_relate = False
            log.info("The variants are too few to show relatives. If there are any, give --kinship.")
        elif related:
            self._add_kinship()
        elif self._may_relate and not draft.decided:
            log.info("The genotypes show no relatives that could inflate the pairs.")
        self._add_curves()

    def spread(self, selects: bool) -> bool:
        """Whether anything entered. Ancestry can change the spread and leave the mean alone."""
        if (fit := self._draft.deviations()) is None:
            return False
        components = self._components(tests := self._draft.test(fit))
        if components and self._draft.add_if_needed(components, fit, SPREAD_ALPHA):
            self._add_curves()
            return True
        return selects and self._draft.select_spread_variants(fit, tests)

    def polygenic(self) -> bool:
        """Many small effects, in a study that can afford the relationships of all its samples."""
        study = self._draft.study
        if not self._may_relate or study.n_samples > ONE_BLOCK:
            return False
        by_chance = 7 / np.sqrt(len(common_variants(study)))  # three standard errors, if there is no LD
        if inflated := inflation(study, self._draft.tests) > max(INFLATED, 1 + by_chance):
            self._add_kinship()
        return bool(inflated)

    def _components(self, tests: VariantTests) -> Term | None:
        """The first time that they are wanted."""
        draft = self._draft
        wanted = inflation(draft.study, tests) > INFLATED if self._count is None else self._count
        if self._ancestry or not wanted or draft.decided:
            return None
        self._ancestry = ancestry_terms(draft.study, self._count, draft.trait.n_effective)
        return self._ancestry.components

    def _add_curves(self) -> None:
        if self._ancestry and self._ancestry.curves:
            self._draft.add_if_needed(self._ancestry.curves, self._draft.adjusted.fit)

    def _add_kinship(self) -> None:
        draft, self._may_relate = self._draft, False
        if draft.plain.design.n_strata > MAX_MIXED_STRATA:
            limit = f"The mixed model takes at most {MAX_MIXED_STRATA:,} strata"
            if self._given:
                raise InputError(f"{limit}. Leave out --kinship or --strata.")
            log.warning(f"{limit}, so relatives are allowed for only as far as they share a stratum.")
            return
        source = "--kinship" if self._given else "the common variants"
        log.info(f"Fitting the mixed model, with relationships from {source}.")
        make = functools.partial(
            make_kinship, draft.study, self._given, draft.test.memory, draft.test.threads
        )
        draft.kinship = draft.study.once("kinship", None, make)
        draft.adjust()


def _strata(design: Design) -> list[str]:
    return [f"{design.n_strata:,} strata"] * (design.n_strata > 1)


def _named_variants(study: Study, options: ModelOptions) -> tuple[list[int], bool]:
    """The rows that --condition names, and whether it asks for selection."""
    names = list(dict.fromkeys(split_names(options.condition)))
    keywords = [name.lower() for name in names if name.lower() in ("auto", "none")]
    names = [name for name in names if name.lower() not in keywords]
    if "none" in keywords and len(keywords) + len(names) > 1:
        raise InputError(f"--condition is {options.condition!r}; none cannot go with other values.")
    if len(names) > MAX_COVARIATE_COLUMNS:
        raise InputError(f"--condition names {len(names):,} variants; the limit is {MAX_COVARIATE_COLUMNS}.")
    rows = study.find(names).tolist() if names else []
    if -1 in rows:
        raise InputError(
            f"--condition names {names[rows.index(-1)]!r}, which is not among the variants of {study.source} "
            "that pass the filters. Check its spelling, and that no filter removes it."
        )
    return rows, "auto" in keywords


def _strong(draft: Draft, main_effects: Array) -> list[StrongPair]:
    """Two variants of one region are left to the haplotypes."""
    rows = np.array(draft.rows, np.intp)
    rows = np.sort(rows[np.argsort(-main_effects[rows].astype(np.float32), kind="stable")[:MAX_CONDITIONED]])
    pairs = []
    if len(rows) > 1:
        tested = np.ones((len(rows), len(rows)), bool)
        for region in draft.regions(main_effects):
            tested &= ~np.outer(*[np.isin(rows, region)] * 2)
        pairs = strong_pairs(draft.study, rows, tested, draft.trait.scales(draft.adjusted.fit))
    if found := draft.haplotypes:
        members, p = np.array([own.rows for own in found]).T, np.array([own.p_adjusted for own in found])
        pairs += StrongPair.of(draft.study.variants, members, ["haplotype"] * len(found), p)
    return sorted(pairs, key=lambda pair: np.float32(np.log(pair.p_adjusted)))


def _log_model(study: Study, model: Summary, draft: Draft) -> None:
    others, variants = model.split_terms()
    parts = [", ".join(others)] * bool(others) + [f"main effects of {', '.join(variants)}"] * bool(variants)
    log.info(f"Null model: {'; '.join(parts) or 'no terms'}.")
    if model.heritability is not None:
        log.info(f"Heritability, of what the other terms leave: {model.heritability:.3f}.")
    if model.spread_terms:
        log.info(f"The trait's spread depends on {', '.join(model.spread_terms)}.")
    if model.inflation_before is not None:
        after = "" if model.inflation_after is None else f", and {model.inflation_after:.3f} with it"
        detail = f" without the model{after}" if model.terms else ""
        log.info(f"Inflation of the single-variant tests: {model.inflation_before:.3f}{detail}.")
    if model.nothing_to_test:
        log.warning(f"The null model's terms decide {study.trait.name}, which leaves nothing to test.")
    elif draft.left_out:
        log.warning(
            f"The null model is at its limit of {len(variants)} variants, and {draft.left_out:,} more have a "
            "main effect. Each pair is adjusted for its own variants, but one near these can be false."
        )
    elif len(draft.haplotypes) == draft.limit // 2:
        log.warning(
            f"The null model is at its limit of {counted(len(draft.haplotypes), 'haplotype effect')}. A pair "
            "in LD with a strong variant can be false."
        )
    if model.terms and draft.plain.matching > 1:
        log.info("The strata are small, and are treated as matched sets.")
