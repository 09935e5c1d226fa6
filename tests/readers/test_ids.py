"""Ids are found wherever they stand, and position serves only where a file has nothing else."""

import numpy as np
import pandas as pd
import pytest

from dakm.errors import InputError
from dakm.readers import positions, read_new_samples

N = 24
RNG = np.random.default_rng(1)
X = pd.DataFrame(RNG.normal(size=(N, 3)).round(4), columns=list("abc"))
Y, SHUFFLE = RNG.integers(2, size=N), RNG.permutation(N)
NAMES, NUMBERS = [f"P-{i}" for i in range(N)], RNG.choice(10**6, N, replace=False)


def check(dataset, labels=Y):
    np.testing.assert_array_equal(dataset.matrices[0].read(slice(None)), X)
    np.testing.assert_array_equal(dataset.labels.values, labels)


def save(frame, file, **options):
    frame.to_parquet(file, **options) if file.endswith("parquet") else frame.to_csv(file, **options)


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@pytest.mark.parametrize("at", [0, 1, 3])
@pytest.mark.parametrize("ids", [NAMES, NUMBERS], ids=["names", "numbers"])
@pytest.mark.parametrize("name", ["IID", "PassengerId", "mouse"])
def test_ids_in_any_column(build, extension, at, ids, name):
    features = X.copy()
    features.insert(at, name, ids)
    save(features, f"x.{extension}", index=False)
    save(pd.DataFrame({"label": Y, name: ids}).iloc[SHUFFLE], f"y.{extension}", index=False)
    dataset = build(features=f"x.{extension}", labels=f"y.{extension}")
    check(dataset)
    assert dataset.ids.tolist() == list(map(str, ids))


def test_ids_under_other_names_and_beside_row_numbers(build):
    X.assign(mouse=NAMES).to_csv("x.csv")
    pd.DataFrame({"label": Y, "animal": NAMES}).iloc[SHUFFLE].reset_index(drop=True).to_csv("y.csv")
    check(build(features="x.csv", labels="y.csv"))


def test_numeric_ids_without_a_header(build):
    X.set_index(NUMBERS).to_csv("x.csv", header=False)
    pd.Series(Y, NUMBERS).iloc[SHUFFLE].to_csv("y.csv", header=False)
    check(build(features="x.csv", labels="y.csv:2"))


@pytest.mark.parametrize("name", [None, "mouse"])
def test_numeric_ids_beside_pandas_own_names(build, name):
    pd.DataFrame(X.to_numpy()).rename_axis(name).to_csv("x.csv")
    pd.Series(Y).rename_axis(name).iloc[SHUFFLE].to_csv("y.csv", header=bool(name))
    check(build(features="x.csv", labels="y.csv:2"))


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(N),
        pd.RangeIndex(5, 5 + 2 * N, 2, name="plot"),
        pd.MultiIndex.from_arrays([np.arange(N) % 2, NAMES], names=["site", "mouse"]),
    ],
    ids=["default", "range", "levels"],
)
@pytest.mark.parametrize("order", [SHUFFLE, slice(None, None, -1)], ids=["shuffled", "reversed"])
def test_an_index_holds_ids(build, extension, index, order):
    save(X.set_index(index), f"x.{extension}")
    save(pd.DataFrame({"label": Y}, index).iloc[order], f"y.{extension}")
    check(build(features=f"x.{extension}:a,b,c", labels=f"y.{extension}"))


def test_ids_that_take_two_columns(build):
    index = pd.MultiIndex.from_product([range(N // 3), ["t0", "t1", "t2"]], names=["cage", "visit"])
    for extension in ("parquet", "csv"):
        save(X.set_index(index), f"x.{extension}")
        save(pd.DataFrame({"label": Y}, index).iloc[SHUFFLE], f"y.{extension}")
    check(build(features="x.parquet", labels="y.parquet"))
    with pytest.raises(InputError, match="'cage', in different orders.*--id-column"):
        build(features="x.csv", labels="y.csv")
    check(build(features="x.csv", labels="y.csv", id_column="cage,visit"))
    with pytest.raises(InputError, match="no file has a column"):
        build(features="x.csv", id_column="mouse")


def test_two_columns_that_pair_differently_are_refused(build):
    X.assign(id=range(N), barcode=NAMES).to_csv("x.csv", index=False)
    pd.DataFrame({"label": Y, "barcode": NAMES}).iloc[SHUFFLE].assign(id=range(N)).to_csv("y.csv", index=False)
    with pytest.raises(InputError, match="'barcode', in different orders"):
        build(features="x.csv", labels="y.csv")
    check(build(features="x.csv", labels="y.csv", id_column="barcode"))


def test_ids_that_do_not_match_are_not_replaced_by_position(build):
    X.set_index(pd.Index(NAMES)).to_csv("x.csv")
    pd.DataFrame({"label": Y, "mouse": [f"m{i}" for i in SHUFFLE]}).to_csv("y.csv")
    with pytest.raises(InputError, match="lacks samples"):
        build(features="x.csv", labels="y.csv")


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_row_numbers_are_only_positions(build, extension):
    save(X, f"x.{extension}")
    save(pd.DataFrame({"label": Y[3:]}), f"y.{extension}")
    with pytest.raises(InputError, match="has 21 rows"):
        build(features=f"x.{extension}", labels=f"y.{extension}")
    pd.DataFrame({"id": NAMES, "label": Y}).to_csv("named.csv")
    check(build(features=f"x.{extension}", labels="named.csv"))


@pytest.mark.filterwarnings("error")
def test_a_file_with_nothing_else_goes_by_position(build):
    X.set_index(pd.Index(NAMES)).to_csv("x.csv")
    np.save("y.npy", Y)
    check(build(features="x.csv", labels="y.npy"))


def test_serial_numbers_are_ids_and_counts_are_features(build):
    X.set_index(pd.RangeIndex(7, N + 7, name="plot")).to_csv("serial.csv")
    for name in "uv":
        X.set_index(pd.Index(NUMBERS, name="reads")).to_csv(f"{name}.csv")
    assert build(features="serial.csv").matrices[0].column_names == ("a", "b", "c")
    assert [matrix.shape for matrix in build(features="u.csv v.csv").matrices] == [(N, 4)] * 2


@pytest.mark.parametrize("name", ["ids", "sample_names", "mice"])
def test_ids_beside_an_array(build, name):
    np.savez("x.npz", X=X, feature_names=list("abc"), **{name: NAMES})
    pd.DataFrame({"label": Y, "mouse": NAMES}).iloc[SHUFFLE].to_csv("y.csv", index=False)
    check(build(features="x.npz", labels="y.csv"))


def test_splits_groups_and_test_files_are_joined_too(build):
    table = X.assign(mouse=NUMBERS)
    table[:-2].to_csv("x_train.csv", index=False)
    table[-2:].assign(note="new").to_csv("x_test.csv", index=False)
    meta = pd.DataFrame({"label": Y, "mouse": NUMBERS, "group": np.arange(N) // 4, "split": ["train", "test"] * 12})
    meta[:-2][::-1].to_csv("y.csv", index=False)
    meta[-2:][::-1].to_csv("y_test.csv", index=False)
    dataset = build(features="x_train.csv", labels="y.csv", splits="y.csv", sample_groups="y.csv")
    assert dataset.splits["split"].tolist() == [1, 3] * 11
    assert dataset.sample_groups.tolist() == meta.group[:-2].tolist()
    dataset = build(features="x_train.csv", labels="y.csv", test_features="x_test.csv", test_labels="y_test.csv")
    check(dataset)
    assert dataset.ids.tolist() == list(map(str, NUMBERS))


def test_lists_of_numeric_ids_are_not_positions(build):
    np.savez("x.npz", X=X, ids=SHUFFLE)
    np.savez("s.npz", train_ids=SHUFFLE[:20], test_ids=SHUFFLE[20:])
    assert build(features="x.npz", splits="s.npz").splits["default"].tolist() == [1] * 20 + [3] * 4


def test_the_first_entry_of_a_list_is_no_header(build, write):
    X[:-1].assign(mouse=NAMES[:-1]).to_csv("named.csv", index=False)
    np.save("x.npy", np.zeros((N - 1, 11)))
    pd.DataFrame({"mouse": NAMES[:-1], "label": Y[:-1]}).to_csv("y.csv", index=False)
    for features, labels, entries in (("named.csv", "y.csv", NAMES), ("x.npy", "", list(map(str, range(N))))):
        write(train_txt="\n".join(entries[:12]), test_txt="\n".join(entries[12:-1]))
        dataset = build(features=features, labels=labels, splits="train.txt test.txt")
        assert dataset.splits["default"].tolist() == [1] * 12 + [3] * 11


def test_ids_of_new_samples(tmp_path):
    X.assign(store_id=NUMBERS, mouse=NUMBERS + 1).to_csv("x.csv", index=False)
    X.assign(mouse=NUMBERS).iloc[SHUFFLE].assign(mouse=NUMBERS[SHUFFLE] + 1).to_csv("w.csv", index=False)
    known = {"feature_names": ["a", "b", "c", "store_id"], "scratch": tmp_path}
    dataset = read_new_samples(features=["x.csv", "w.csv"], id_column="mouse", **known)
    assert dataset.matrices[0].column_names == ("a", "b", "c", "store_id")
    np.testing.assert_array_equal(dataset.matrices[1].read(slice(None)), X)


def test_samples_across(build, tmp_path):
    across = X.set_index(pd.Index(NAMES)).T.rename_axis("gene")
    across.to_csv("x.tsv", sep="\t")
    across.iloc[:, SHUFFLE].assign(Description="a gene").to_csv("w.csv")
    pd.DataFrame({"id": NAMES, "label": Y}).iloc[SHUFFLE].to_csv("y.csv", index=False)
    dataset = build(features="x.tsv w.csv", labels="y.csv")
    check(dataset)
    assert dataset.matrices[1].column_names == ("a", "b", "c")
    np.testing.assert_array_equal(dataset.matrices[1].read(slice(2, 9), slice(1, 3)), X.iloc[2:9, 1:])
    new = read_new_samples(features=["x.tsv"], feature_names=list("abc"), scratch=tmp_path)
    assert new.ids.tolist() == NAMES


@pytest.mark.parametrize("genes", [["g", "g", "h"], [7157, 55, 101], None])
@pytest.mark.parametrize("ids", [NAMES, np.arange(N) + 1])
def test_samples_across_whatever_the_features_are_called(build, genes, ids):
    pd.DataFrame(X.to_numpy().T, genes, ids).rename_axis("gene").to_csv("x.csv", index=bool(genes))
    pd.DataFrame({"id": ids, "label": Y}).iloc[SHUFFLE].to_csv("y.csv", index=False)
    check(build(features="x.csv", labels="y.csv"))


def test_ids_as_r_spells_them(build):
    assert positions(np.array(["P-1", "62H", "a b", "a-b", "c"]), np.array(["X62H", "a.b", "P.1"])).tolist() == [
        *(2, 0, -1, -1, -1)
    ]
    X.set_index(pd.Index(NAMES)).to_csv("x.csv")
    pd.DataFrame({"label": Y}, [name.replace("-", ".") for name in NAMES]).iloc[SHUFFLE].to_csv("y.csv")
    check(build(features="x.csv", labels="y.csv"))


@pytest.mark.parametrize("family", [0, NAMES, np.arange(N) // 2], ids=["none", "own", "pairs"])
def test_plink_files(build, family):
    X.set_index(pd.MultiIndex.from_arrays([np.broadcast_to(family, N), NAMES])).to_csv(
        "pca.eigenvec", sep=" ", header=False
    )
    status = np.r_[-9, 0, Y[2:] + 1]
    fam = pd.DataFrame({"FID": family, "IID": NAMES, "PAT": 0, "MAT": 0, "SEX": 1, "P": status}).iloc[SHUFFLE]
    fam.to_csv("g.fam", sep=" ", header=False, index=False)
    fam[["FID", "IID", "P"]].to_csv("pheno.txt", sep="\t", index=False)
    for labels in ("g.fam:6", "pheno.txt"):
        dataset = build(features="pca.eigenvec", labels=labels)
        check(dataset, np.r_[0, 0, status[2:]])
        assert dataset.labels.known.tolist() == [False] * 2 + [True] * (N - 2)
