"""Case-control studies with known interactions."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gxi_gpu.formats.genotypes import VariantCalls, texts
from gxi_gpu.io import log
from gxi_gpu.native import bits
from gxi_gpu.native.bits import MISSING, Array
from gxi_gpu.simulation.calls import blank, miscall
from gxi_gpu.simulation.models import chosen_models
from gxi_gpu.simulation.options import ScenarioOptions
from gxi_gpu.simulation.populations import IdealPopulation, RealPopulation


class Scenario:
    """Models and a population, from which any number of studies are drawn."""

    def __init__(self, options: ScenarioOptions) -> None:
        self.options, self.models = options, chosen_models(options)
        kind = IdealPopulation if options.genotypes is None else RealPopulation
        self.population = kind(options, self.models)
        for model in {model.name: model for model in self.models}.values():
            log.info(
                f"Model {model.name}, at frequencies {', '.join(map(str, model.frequencies))}: prevalence "
                f"{model.prevalence:.3g}, heritability {model.heritability:.3g}, of which main effects "
                f"{model.main_effect_heritability:.3g}."
            )


class Simulation:
    """One simulated study. Its calls are drawn when they are asked for, and are the same each time."""

    def __init__(self, scenario: Scenario, replicate: int) -> None:
        self._scenario, self._replicate = scenario, replicate
        self._draw = scenario.population.draw(self._random(0))
        self.variants = scenario.population.variants
        self.causal = self._draw.causal  # the columns of each interaction
        self.sex = self._draw.sex
        self.trait = self._draw.is_case.astype(np.int8)  # 1 for a case, 0 for a control
        self.times: Array | None = None  # with `censored`; `trait` then says whether the event was seen
        if scenario.options.censored is not None:
            self.times, self.trait = self._follow_up(scenario.options.censored)

    def _follow_up(self, censored: float) -> tuple[Array, Array]:
        """The penetrance serves as the hazard. Samples leave the study at uniformly random times."""
        models, size, rng = self._scenario.models, len(self.trait), self._random(4)
        wanted, calls, start = np.concatenate([[], *self.causal]), dict[int, Array](), 0
        for block in self._draw.blocks(self._random(1)) if models else ():
            rows = np.flatnonzero(np.isin(start + np.arange(len(block.calls)), wanted))
            calls |= {start + int(row): bits.unpack_integers(block.calls[row], size) for row in rows}
            start += len(block.calls)
        hazards = [
            np.pad(model.penetrance / model.prevalence, (0, 1), constant_values=1)[
                tuple(calls[row] for row in rows)
            ]
            for model, rows in zip(models, self.causal, strict=True)
        ]
        copies = self._scenario.options.phenocopy or 0
        with np.errstate(divide="ignore"):
            times = rng.exponential(size=size) / (
                copies + (1 - copies) * np.mean(hazards or [np.ones(size)], axis=0)
            )
        ratios = times / (leaving := 1 - rng.random(size))
        longest = min(
            np.quantile(ratios, 1 - censored, method="lower"), ratios[np.isfinite(ratios)].max(initial=1)
        )
        return np.minimum(times, longest * leaving), (ratios <= longest).astype(np.int8)

    @cached_property
    def sheet(self) -> pd.DataFrame:
        """For `pheno`, in the order of `genotypes`: TIME and EVENT with `censored`, or else STATUS."""
        return pd.DataFrame(
            {"STATUS": self.trait} if self.times is None else {"TIME": self.times, "EVENT": self.trait}
        )

    def _random(self, purpose: int) -> np.random.Generator:
        """Errors have streams of their own, so that they change nothing else in a study."""
        seeds = np.random.SeedSequence(self._scenario.options.seed, spawn_key=(self._replicate, purpose))
        return np.random.Generator(np.random.SFC64(seeds))

    def blocks(self) -> Iterator[VariantCalls]:
        options, n_samples = self._scenario.options, len(self.trait)
        errors, gaps = self._random(2), self._random(3)
        for block in self._draw.blocks(self._random(1)):
            if options.genotype_error:
                miscall(errors, block.calls, options.genotype_error, n_samples)
            if options.missing:
                blank(gaps, block.calls, options.missing, n_samples)
            yield block

    @cached_property
    def sample_ids(self) -> Array:
        ids = self._draw.ids
        if ids is not None and len(set(ids)) == len(ids):
            return ids
        return texts(f"S{number}" for number in range(1, len(self.trait) + 1))

    @cached_property
    def genotypes(self) -> pd.DataFrame:
        """Samples × variants, in memory: minor allele counts, and −1 for no call."""
        planes = np.concatenate([block.calls for block in self.blocks()])
        calls = bits.unpack_integers(planes, len(self.trait)).view(np.int8)
        calls[calls == MISSING] = -1
        return pd.DataFrame(calls.T, columns=self.variants.id, copy=False)

    @cached_property
    def truth(self) -> pd.DataFrame:
        """A row for each planted interaction. It serves as `--pairs` for a scan."""
        models, options = self._scenario.models, self._scenario.options
        names = [dict(enumerate(self.variants.id[rows], 1)) for rows in self.causal]
        order = max((model.order for model in models), default=2)
        columns: dict[str, Any] = {f"SNP{n}": [one.get(n) for one in names] for n in range(1, order + 1)}
        columns |= {
            "MODEL": [model.name for model in models],
            "MAF": [",".join(map(str, model.frequencies)) for model in models],
            "PENETRANCE": [
                "|".join(",".join(map("{:g}".format, row)) for row in model.penetrance.reshape(-1, 3))
                for model in models
            ],
            "PREVALENCE": [model.prevalence for model in models],
            "H2": [model.heritability for model in models],
            "MAIN_EFFECT_H2": [model.main_effect_heritability for model in models],
            "SHARE_OF_CASES": [(1 - (options.phenocopy or 0)) / len(models) for _ in models],
        }
        return pd.DataFrame(columns)
