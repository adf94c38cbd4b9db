import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import gxi_gpu as gxi
from tests import support
from tests.results.test_report import image_texts

PLAIN = {"condition": "none", "pcs": 0, "permutations": 0, "threads": 1}


@pytest.fixture(scope="module")
def cohort():
    """With tied times, a baseline for each site, and missing calls."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.binomial(2, 0.4, 700), "b": rng.binomial(2, 0.35, 700), "age": rng.normal(size=700)}
    )
    frame["site"] = rng.integers(0, 3, 700)
    times = rng.exponential(size=700) * np.exp(-0.4 * frame.a * frame.b - 0.5 * frame.age - frame.site)
    ends = rng.exponential(size=700)
    frame = frame.assign(time=np.ceil(20 * np.minimum(times, ends)), seen=1 * (times <= ends))
    return frame.assign(a=frame.a.mask(rng.random(700) < 0.05))


def scan(cohort, sheet=None, **flags):
    sheet = cohort.drop(columns=["a", "b"]) if sheet is None else sheet
    return gxi.scan(
        cohort[["a", "b"]], pheno=sheet, pheno_name="time", **PLAIN | {"event_name": "seen"} | flags
    )


def cox(formula, frame, **more):
    return PHReg.from_formula(f"time ~ {formula}", frame, status="seen", ties="efron", **more).fit()


@pytest.mark.parametrize("terms", [False, True])
def test_the_refits_equal_statsmodels_with_ties_and_strata(cohort, terms):
    result = scan(cohort, **{"covar_name": "age", "strata": "site"} if terms else {})
    row, known, more = result.loci.iloc[0], cohort.dropna(), {"strata": "site"} if terms else {}
    main, full, product = (
        cox(f"{'age +' * terms} {own}", known, **more) for own in ("C(a) + C(b)", "C(a) * C(b)", "a * b")
    )
    assert pytest.approx((2 * (full.llf - main.llf), 4), abs=1e-5) == (row.LRT, row.LRT_DF)
    assert pytest.approx((product.params[-1], product.bse[-1]), rel=1e-5) == (row.BETA, row.SE)

    cells = cox("C(3 * a + b)", known)
    expected = np.exp(np.column_stack([cells.params, cells.conf_int()]))
    assert result.cells[["HR", "HR_L95", "HR_U95"]][1:].to_numpy() == pytest.approx(expected, rel=1e-4)
    assert result.cells.EVENTS.tolist() == known.groupby(["a", "b"]).seen.sum().tolist()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_matched_pairs_are_refitted_though_some_cells_are_separated(cohort):
    matched = cohort.dropna().head(120).assign(site=np.arange(120) // 2)
    row, product = scan(matched, strata="site").loci.iloc[0], cox("a * b", matched, strata="site")
    assert pytest.approx((product.params[-1], product.bse[-1]), rel=1e-4) == (row.BETA, row.SE)
    assert 0 <= row.LRT < 50


def test_a_cell_with_no_event_keeps_its_degree_of_freedom(cohort):
    none = cohort.assign(seen=cohort.seen.mask((cohort.a == 1) & (cohort.b == 1), 0))
    result, known = scan(none), none.dropna()
    main, others = cox("C(a) + C(b)", known), cox("C(3 * a + b)", known.query("a != 1 or b != 1"))
    assert (result.loci.LRT[0], result.loci.LRT_DF[0]) == pytest.approx(
        (2 * (others.llf - main.llf), 4), abs=1e-4
    )
    assert result.cells.HR.isna().tolist() == [False] * 4 + [True] + [False] * 4


def test_an_exposure_and_a_single_pair_have_hazard_ratios_and_curves(cohort):
    flags = {"pheno": cohort.drop(columns=["a", "b"]), "pheno_name": "time", "event_name": "seen", **PLAIN}
    found = gxi.pair(cohort[["a", "b"]], "b", "age", env="age", **flags)
    expected = cox("b * age", cohort)
    assert found.statistics.set_index("STATISTIC").HR["product_per_unit"] == pytest.approx(
        np.exp(expected.params[-1])
    )

    figure = gxi.plot.kaplan_meier(gxi.pair(cohort[["a", "b"]], "a", "b", **flags))
    cell = cohort.query("a == 1 and b == 0")
    curve, (x, y) = SurvfuncRight(cell.time, cell.seen), figure.axes[1].lines[0].get_data()
    expected = np.append(1, curve.surv_prob)[np.searchsorted(curve.surv_times, x, side="right")]
    assert len(figure.axes) == 3 and y[~np.isnan(y)] == pytest.approx(expected) and len(y) > 20


@pytest.mark.parametrize(
    ("words", "name", "flags"),
    [
        (("Alive", "Dead"), "vital", {}),
        (("no", "yes"), "relapse", {}),
        ((False, True), "seen", {}),
        ((1, 2), "status", {"case": "2"}),
        ((1, 0), "censored", {"case": 0}),
    ],
)
def test_each_clear_coding_of_the_event_gives_one_result(cohort, words, name, flags):
    sheet = pd.DataFrame({"time": cohort.time, name: np.array(words)[cohort.seen]})
    assert scan(cohort, sheet, event_name=name, **flags).pairs.equals(scan(cohort).pairs)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda f: f.assign(time=f.time.mask(f.index == 5, -2)), {}, "-2.*a time cannot be negative"),
        (lambda f: f.assign(seen=f.seen + 1), {}, "holds '1', '2', and it is unclear"),
        (lambda f: f.assign(seen=f.site), {}, "unclear which means the event"),
        (lambda f: f.assign(CNSR=f.seen), {"event_name": "CNSR"}, "unclear which means the event"),
        (lambda f: f.assign(seen=0), {}, "no analysed sample has the event"),
        (lambda f: f, {"case": "dead"}, "`case` is 'dead'"),
        (lambda f: f, {"event_name": "other"}, "`event_name` names 'other'"),
        (lambda f: f, {"rank_transform": True}, "A censored time"),
    ],
)
def test_unclear_times_and_events_are_refused(cohort, change, flags, message):
    with pytest.raises(gxi.InputError, match=message):
        scan(cohort, change(cohort[["time", "seen", "site"]]), **flags)


def test_the_cap_allows_for_skewness_and_loses_no_table():
    study = gxi.simulate(samples=600, snps=40, censored=0.9, missing=0.02)
    flags = {"pheno": study.sheet, "event_name": "EVENT", **PLAIN, "permutations": 19, "top": 100}
    capped, every = (gxi.scan(study.genotypes, backend=own, **flags) for own in ("cpu", "numpy"))
    assert capped.pairs.equals(every.pairs) and capped.null_maxima.tolist() == every.null_maxima.tolist()
    lowered_by = gxi.scan(study.genotypes, no_cap=True, **flags).null_maxima - capped.null_maxima
    assert lowered_by.min() >= 0 and np.median(lowered_by) > 0
    assert study.sheet.EVENT.mean() == pytest.approx(0.1, abs=0.005)

    # With one skewness for all cells, the cap is the deviance of Poisson counts about the main effects.
    best = gxi.scan(study.genotypes, **flags | {"stat": "boost", "permutations": 0}).pairs.iloc[0]
    calls, times, seen = study.genotypes[[best.SNP1, best.SNP2]].to_numpy(), *study.sheet.to_numpy().T
    scores = seen - [sum(1 / (times >= t).sum() for t in times[(seen > 0) & (times <= own)]) for own in times]
    skew, (first, second), y = (
        stats.skew(scores),
        calls[(calls >= 0).all(axis=1)].T,
        scores[(calls >= 0).all(axis=1)],
    )
    mains = np.hstack([np.eye(3)[first], np.eye(3)[second]])
    left = (y - mains @ np.linalg.lstsq(mains, y)[0]) / y.std()
    size, mean = pd.Series(left).groupby(3 * first + second).agg(["size", "mean"]).to_numpy().T
    ratio = 1 + skew * mean.clip(0)
    terms = np.where(mean > 0, 2 * size / skew**2 * (ratio * np.log(ratio) - ratio + 1), size * mean**2)
    assert pytest.approx(terms.sum() / left.var(), rel=1e-3) == best.STAT


def test_a_simulated_interaction_is_found_reported_and_replicated(tmp_path):
    design = {"penetrance": ".1,.2,.1/.2,.1,.2/.1,.2,.1", "maf": 0.5, "censored": 0.3, "causal": "SNP2,SNP8"}
    for seed in (0, 1):
        gxi.simulate(samples=900, seed=seed, out=tmp_path / f"s{seed}", **design)
    sheets = [{"pheno": tmp_path / f"s{seed}.pheno", "event_name": "EVENT"} for seed in (0, 1)]
    result = gxi.scan(tmp_path / "s0", out=tmp_path / "r", permutations=99, **sheets[0])
    assert result.loci.query("P_FWER <= 0.05")[["SNP1", "SNP2"]].to_numpy().tolist() == [["SNP2", "SNP8"]]
    assert gxi.load_result(tmp_path / "r").loci.equals(result.loci)
    page = (tmp_path / "r.html").read_text()
    assert "630 events" in page and "Cox likelihood-ratio" in page
    assert "Hazard ratio" in image_texts(page)[0] and "Share with no event" in image_texts(page)[1]
    assert gxi.replicate(result, tmp_path / "s1", **sheets[1]).table.STATUS.tolist() == ["replicated"]
    assert gxi.power(datasets=2, permutations=19, samples=900, **design).RATE[0] == 1


def test_listeria_scans_from_its_own_file():
    result = gxi.scan(support.shared("real/listeria/listeria.csv"), pheno_name="T264", censor_at=264, top=20)
    assert result.about.study.samples == "116 samples (81 events)"
    # Boyartchuk et al. (2001) found these two loci, on chromosomes 5 and 13.
    assert [name[:3] for name in result.about.model.terms] == ["D5M", "D13"] and not result.n_significant
