"""Exhaustive SNP-SNP interaction scans with family-wise p-values from permutation."""

import lazy_loader

# Loaded on first use, so that `gxi --help` does not wait for NumPy, Numba and pandas. Editors read
# __init__.pyi instead, which scripts/write_stub.py makes from this list.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    ["plot"],
    {
        "api.forecast": ["Forecast", "dry_run"],
        "api.import_": ["import_genotypes"],
        "api.merge": ["merge"],
        "api.methods": ["ambience", "logic", "mdr", "pair", "rpm"],
        "api.replicate": ["replicate"],
        "api.report": ["write_report"],
        "api.result": ["Result", "load_result"],
        "api.scan": ["scan"],
        "api.simulate": ["power", "simulate"],
        "api.tables": ["TableBlock", "iter_tables", "pair_tables"],
        "api.traits": ["scan_traits"],
        "errors": ["BackendError", "GxiError", "GxiWarning", "InputError"],
        "methods.findings": ["Findings"],
        "methods.pair": ["Combination"],
        "methods.replication": ["Replication"],
        "results.traits": ["Traits"],
        "simulation.simulating": ["Simulation"],
        "version": ["__version__"],
    },
)
