"""Files that released versions wrote open whole.

The folder 0.2.0 was made by commit d0fd7af: `study` by gxi simulate, `store.h5` by gxi import, and the
results by scans of the store with the options that they record. The shards are the halves of `binary`.
"""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gxi_gpu as gxi
from gxi_gpu.store.opening import open_genotypes

OLD = Path(__file__).parent / "0.2.0"


def contents(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: found.update({name: item[()]} if isinstance(item, h5py.Dataset) else {})
        )
    return found


def assert_same_tables(prefix, name):
    """Flags are advice, which today's rules give from the saved tables."""
    for table in ("pairs", "loci"):
        new, old = (
            [line.rpartition(b"\t")[0] for line in path.read_bytes().splitlines()]
            for path in (Path(f"{prefix}.{table}.tsv"), OLD / f"{name}.{table}.tsv")
        )
        assert new == old


def test_the_store_holds_its_study(tmp_path):
    store, study = open_genotypes(OLD / "store.h5"), open_genotypes(OLD / "study.bed")
    assert_array_equal(store.read(0, 12), study.read(0, 12))
    assert all(map(np.array_equal, store.variants, study.variants))
    assert_array_equal(store.samples.ids, study.samples.ids)
    pairs = gxi.scan(OLD / "store.h5", permutations=39).pairs
    assert pairs.equals(gxi.scan(OLD / "study.bed", permutations=39).pairs)
    assert pairs.loc[0, ["SNP1", "SNP2"]].tolist() == ["SNP3", "SNP7"]


@pytest.mark.parametrize("name", ["binary", "quantitative"])
def test_a_result_gives_its_tables_and_a_report_and_loses_nothing(name, tmp_path):
    gxi.load_result(OLD / name).save(tmp_path / "again")
    assert_same_tables(tmp_path / "again", name)
    assert "with gxi 0.2.0" in (tmp_path / "again.html").read_text()
    old, new = contents(OLD / f"{name}.h5"), contents(tmp_path / "again.h5")
    old_about, new_about = (json.loads(file.pop("about").tobytes()) for file in (old, new))
    assert old.keys() == new.keys()
    for dataset in old:
        assert_array_equal(new[dataset], old[dataset], strict=True)
    for grown in ("options", "model", "study"):
        assert old_about.pop(grown).items() <= new_about.pop(grown).items()
    assert old_about == {key: new_about[key] for key in old_about}


def test_its_shards_merge_with_one_another_and_with_no_newer_one(tmp_path):
    gxi.merge([OLD / "shard1.h5", OLD / "shard2.h5"], out=tmp_path / "merged", no_report=True)
    assert_same_tables(tmp_path / "merged", "binary")
    flags = {"covar": OLD / "sheet.tsv", "covar_name": "age", "pair_permutations": 99}
    newer = gxi.scan(OLD / "store.h5", shard="2/2", top=15, permutations=39, **flags)
    with pytest.raises(gxi.InputError, match=r"from another scan: it was made by gxi .*, not 0\.2\.0"):
        gxi.merge([OLD / "shard1.h5", newer])


def test_a_newer_result_is_refused(tmp_path):
    with h5py.File(path := shutil.copy(OLD / "binary.h5", tmp_path), "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(gxi.InputError, match=r"format version 3.*Upgrade gxi"):
        gxi.load_result(path)


def test_a_damaged_result_is_refused(tmp_path):
    path, whole = tmp_path / "damaged.h5", (OLD / "binary.h5").read_bytes()
    with h5py.File(OLD / "binary.h5") as file:
        starts = [
            file[name].id.get_chunk_info(0).byte_offset for name in ("about", "listed/stat", "records/value")
        ]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in starts]
    for damaged in (*flipped, whole[: len(whole) // 2], b""):
        path.write_bytes(damaged)
        with pytest.raises(gxi.InputError, match="is damaged"):
            gxi.load_result(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        del file["listed/cases"]
    with pytest.raises(gxi.InputError, match="is damaged"):
        gxi.load_result(path)
