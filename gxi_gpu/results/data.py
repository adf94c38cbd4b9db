"""What a result holds, and the p-values and the verdict that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.special import chdtri

from gxi_gpu.engine import maxt
from gxi_gpu.engine.describe import Listed
from gxi_gpu.engine.maxt import Ranking, Records
from gxi_gpu.engine.peaks import LEAST_SAMPLED_P
from gxi_gpu.engine.quota import Quota
from gxi_gpu.io.log import counted
from gxi_gpu.native.bits import Array
from gxi_gpu.null_model.strong import LEAST_P
from gxi_gpu.options import FULL_PERMUTATIONS, ScanOptions
from gxi_gpu.results.about import About
from gxi_gpu.results.loci import Grouping, group_pairs
from gxi_gpu.stats.plan import cell_design

ALPHA = 0.05
CLOSE_ERRORS = 2  # a sampled p within so many standard errors of ALPHA is too near to call


class Signals(NamedTuple):
    """What a whole scan's study says of its locus pairs. docs/result-file.md describes the columns."""

    owners: Array  # for each listed pair, the rank of the signal that explains it, or −1
    effects: pd.DataFrame  # a row for each locus pair
    profiles: pd.DataFrame  # of the best ones
    main_effects: pd.DataFrame
    curves: pd.DataFrame  # of a censored trait


@dataclass(frozen=True, eq=False, repr=False)
class ResultData:
    """The fields are what `PREFIX.h5` holds; docs/result-file.md describes them. None has a sample's data."""

    listed: Listed
    variants: pd.DataFrame  # those of the listed pairs, indexed by their row in the study
    records: Records
    peaks: Ranking
    about: About
    log: list[str]
    signals: Signals | None = None  # not in a shard, in format 1, or after a merge that lacked the study
    genes: pd.DataFrame | None = None

    @property
    def options(self) -> ScanOptions:
        return self.about.options

    @property
    def is_shard(self) -> bool:
        """Only part of the pairs: p-values need `merge`."""
        return self.about.shard[1] > 1

    @cached_property
    def null_maxima(self) -> Array:
        """The largest statistic of any pair, in each full permutation."""
        if not self._n_full or not len(self.listed.stat):
            return np.empty(0)
        return maxt.null_maxima(self.records, self._n_full)

    @property
    def _n_full(self) -> int:
        return 0 if self.options.sampled else self.options.n_permutations

    @cached_property
    def p_fwer(self) -> Array:
        if self.about.tail:
            return np.maximum(self.about.tail.p(self.listed.stat), LEAST_SAMPLED_P)
        return maxt.family_wise_p(self.listed.stat, self.records, 0 if self.is_shard else self._n_full)

    @cached_property
    def p_fwer_error(self) -> Array:
        """The standard error of a sampled p. NaN for one that is only a bound, and in full permutation."""
        errors = self.about.tail.error(self.listed.stat) if self.about.tail else np.nan
        return np.where(self.p_fwer > LEAST_SAMPLED_P, errors, np.nan)

    @property
    def borderline(self) -> Array:
        """Which sampled p-values are too near the level to call."""
        return np.abs(self.p_fwer - ALPHA) < CLOSE_ERRORS * self.p_fwer_error

    def p_text(self, rank: int) -> str:
        """One pair's family-wise p, after its name: `= 0.03`, `= 0.031 ± 0.004` or `≤ 0.0001`."""
        p, error = self.p_fwer[rank], self.p_fwer_error[rank]
        if not self.about.tail:
            return f"= {p:.3g}"
        if np.isnan(error):
            return f"≤ {LEAST_SAMPLED_P}"
        decimals = int(np.clip(np.ceil(-np.log10(max(error, 1e-9))), 2, 5 if p < 0.5 else 3))
        return f"= {p:.{decimals}f} ± {error:.{decimals}f}"

    @cached_property
    def threshold(self) -> float | None:
        """A statistic above this is significant, and so may a few below it be. None if nothing can be."""
        if self.about.tail:
            return float(self.about.tail.threshold(ALPHA))
        allowed = int(ALPHA * (len(self.null_maxima) + 1) + 1e-9)
        return float(np.sort(self.null_maxima)[-allowed]) if allowed and not self.is_shard else None

    @property
    def bar(self) -> float:
        """The threshold; with no p-values, Bonferroni's for a chi-square test of the whole table."""
        n_terms, n_cells = cell_design(self.options.cell_model, self.options.order).shape
        by_rule = float(chdtri(n_cells - n_terms, ALPHA / self.about.n_tested))
        return by_rule if self.threshold is None else self.threshold

    @property
    def n_passing(self) -> int:
        """How many listed pairs are significant; with no p-values, how many pass the `bar`."""
        return int((self.listed.stat > self.bar if self.threshold is None else self.p_fwer <= ALPHA).sum())

    @property
    def n_significant(self) -> int:
        """Of the locus pairs."""
        return int((self.p_fwer[self.grouping.leads] <= ALPHA).sum())

    @property
    def ranking(self) -> Ranking:
        shape = (self.about.study.n_variants,) * self.options.order
        return Ranking(self.listed.stat, np.asarray(np.ravel_multi_index(self.listed.members.T, shape)))

    def quota(self, variants: pd.DataFrame) -> Quota:
        """For pairs of these variants. In format 1 they have no bins, so all are in one region."""
        bins = np.zeros(self.about.study.n_variants, np.int64)
        bins[variants.index.to_numpy(np.intp)] = variants.get("bin", 0)
        return Quota(self.options.top, self.options.order, self.about.n_tested, bins)

    @property
    def _crowded(self) -> bool:
        """Whether a significant region may have found no room in the list."""
        if not (self.p_fwer <= ALPHA).all() or len(self.p_fwer) == self.about.n_tested:
            return False
        quota = self.quota(self.variants)
        return "bin" not in self.variants or len(quota.region_leads(self.ranking)) == quota.n_regions

    @cached_property
    def grouping(self) -> Grouping:
        """`grouping.locus + 1` is the LOCUS of each row of `pairs`."""
        return group_pairs(self.listed.members, self.variants, self.signals and self.signals.owners)

    @property
    def verdict(self) -> str:
        """What is significant: in the scan, and among the null model's own variants."""
        check, doubt = self.about.check, ""
        if check and check.inflated and (self.p_fwer <= ALPHA).any():
            doubt = (
                f"The statistic is inflated {check.inflation:.2f}-fold in random {self.options.noun}s, so "
                "the findings may be false."
            )
        return " ".join(
            filter(None, [doubt, self._scan_verdict(), self._sample_verdict(), *self._strong_verdicts()])
        )

    def _sample_verdict(self) -> str:
        if not self.about.tail:
            return ""
        how, n_close = "The p-values are estimates (± SE) from sampled permutations.", self.borderline.sum()
        doubt = (
            f" {counted(n_close, self.options.noun)} {'is' if n_close == 1 else 'are'} too near {ALPHA} to "
            f"call (BORDERLINE): the same command with --permutations {FULL_PERMUTATIONS} settles it."
        )
        return how + doubt * bool(n_close)

    def _strong_verdicts(self) -> Iterator[str]:
        found = [pair for pair in self.about.model.strong if pair.p_adjusted <= ALPHA and not self.is_shard]
        if interacting := [pair for pair in found if pair.scale != "haplotype"]:
            best, n_others = interacting[0], len({pair[:2] for pair in interacting}) - 1
            scales = [pair.scale for pair in interacting if pair[:2] == best[:2]]
            where = "the trait's own scale" if best.scale == "trait" else f"the {best.scale} scale"
            where += " only" * self.about.study.binary
            where = "both the odds and the risk scale" if len(scales) > 1 else where
            p = f"p = {best.p_adjusted:.3g}" if best.p_adjusted > LEAST_P else f"p < {LEAST_P}"
            more = f" {counted(n_others, 'more such pair')} {'is' if n_others == 1 else 'are'} significant."
            apart = f" (chromosomes {best.chr1} and {best.chr2})" * (
                None not in (best.chr1, best.chr2) and best.chr1 != best.chr2
            )
            yield (
                f"Among the null model's own variants, {best.snp1} × {best.snp2}{apart} interact on {where}, "
                f"with an adjusted {p}.{more * bool(n_others)}"
            )
        if n_haplotypes := len(found) - len(interacting):
            yield f"The null model holds {counted(n_haplotypes, 'haplotype effect')} of variants in LD."

    def _scan_verdict(self) -> str:
        noun, tested, permutations = self.options.noun, self.about.n_tested, self.options.n_permutations
        level = f"a family-wise p of {ALPHA}"
        if self.about.model.nothing_to_test:
            return (
                f"The null model alone decides the trait, so no {noun} can add to it, and none was scanned."
            )
        if self.is_shard:
            return "This is shard {} of {}; gxi merge joins the shards and gives the p-values.".format(
                *self.about.shard
            )
        if self.about.p_values == "none":
            return (
                f"With no permutations, the ranking of {counted(tested, noun)} has no family-wise p-values."
            )
        if self.about.sample and not self.about.tail:
            return (
                "The sampled permutations gave too few distinct statistics to fit, so there are no "
                f"family-wise p-values. Scan with --permutations {FULL_PERMUTATIONS}."
            )
        if 1 / (permutations + 1) > ALPHA:
            return f"With {counted(permutations, 'permutation')}, no {noun} can reach {level}."
        found, best = int((self.p_fwer <= ALPHA).sum()), f"p {self.p_text(0)}"
        level = f"significant at {level}"
        if tested == 1:
            return f"The one {noun} tested is {'not ' * (not found)}significant at {ALPHA}; it has {best}."
        if not found:
            return f"None of the {tested:,} {noun}s tested is {level}; the best has {best}."
        # With no genotypes, one signal cannot be told from another.
        signals = counted(self.n_significant, "independent signal" if self.signals else f"locus {noun}")
        verb, more = (
            "is" if self.n_significant == 1 else "are",
            " There may be more: raise --top." * self._crowded,
        )
        return f"{signals} among the {tested:,} {noun}s tested {verb} {level}; the best has {best}.{more}"

    def __repr__(self) -> str:
        return f"<gxi result: {self.verdict}>"


Data = TypeVar("Data", bound=ResultData)
