"""Files as their own tools write them. Those in r/ were written by R, with r/make.R."""

import gzip
import io
import struct
import subprocess
import sys
from pathlib import Path

import anndata
import arff
import dask.dataframe as dd
import mudata
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import dump_svmlight_file

from dakm.errors import InputError
from dakm.limits import LIMITS
from dakm.readers import as_tables, delimited, sample_index

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
R = Path(__file__).parent / "r"
IDS = ["P-1", "62H", "s3", "s4"]
X = pd.DataFrame({"a": [1.5, 2, 3, 4], "b": [5, 6, 7, 8.25]}, IDS)
D, LABELS = squareform(pdist(X)), ["ill", "well", "well", "ill"]


def whole(dataset, at=0):
    piece = dataset.matrices[at].read(slice(None))
    return piece.toarray() if sparse.issparse(piece) else piece


def lines(file, rows, separator="\t"):
    Path(file).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize(
    "features", ["frame.rds:a,b", "matrix.rds", "across.rds", "sparse.rds", "views.rds:rna", "both.RData:x"]
)
@pytest.mark.parametrize("labels", ["frame.rds", "factor.rds", "named.rds", "both.RData:y"])
def test_r_objects(build, features, labels):
    dataset = build(features=f"{R}/{features}", labels=f"{R}/{labels}")
    assert (dataset.ids.tolist(), dataset.labels.values.tolist()) == (IDS, LABELS)
    assert dataset.matrices[0].column_names == ("a", "b")
    np.testing.assert_array_equal(whole(dataset), X)


def test_more_from_r(build):
    dataset = build(features=f"{R}/frame.rds", labels=f"{R}/frame.rds:-1")
    assert dataset.matrices[0].categories == {2: ("blue", "red")}
    np.testing.assert_array_equal(whole(dataset)[:2, 2:], [[1, 1, 86400], [0, np.nan, 172800]])
    np.testing.assert_array_equal(whole(build(features=f"{R}/plain.rds")), X)
    assert build(features=f"{R}/matrix.rds", targets=f"{R}/numbers.rds").labels.values.tolist() == X.a.tolist()
    np.testing.assert_array_equal(whole(build(features=f"{R}/views.rds:*"), 1), X)
    with pytest.raises(InputError, match="holds rna, protein"):
        build(features=f"{R}/views.rds")
    for file in ("dist.rds", "dotted.csv"):
        np.testing.assert_allclose(whole(build(distances=f"{R}/{file}", order=IDS[::-1])), D[::-1, ::-1])
    assert build(features=f"{R}/table.txt", labels=f"{R}/table.txt").ids.tolist() == ["P-1", "s3", "s4"]


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("diagonal", [True, False])
@pytest.mark.parametrize("form", ["bare", "named", "header", "padded", "phylip"])
def test_triangles(build, lower, diagonal, form):
    rows = [D[i, : i + diagonal] if lower else D[i, i + 1 - diagonal :] for i in range(4)]
    if form == "padded":
        pd.DataFrame(D, IDS, IDS).where(np.tri(4, k=diagonal - 1, dtype=bool).transpose(1 - lower, 0 + lower)).to_csv(
            "d.txt"
        )
    else:
        top = {"header": [["", *IDS]], "phylip": [[4]]}.get(form, [])
        lines("d.txt", top + [[name] * (form != "bare") + list(row) for name, row in zip(IDS, rows, strict=True)])
    dataset = build(distances="d.txt")
    np.testing.assert_allclose(whole(dataset), D)
    assert dataset.ids is None if form == "bare" else dataset.ids.tolist() == IDS


def test_other_halves(build):
    lines("wrapped.phy", [[4], *(r for i in range(4) for r in ([f"Big ape{i}", *D[i, :2]], ["", *D[i, 2:]]))], " ")
    lines("numbered.phy", [[4], *([i + 10, *D[i, :i]] for i in range(4))], " ")
    lines("titled.csv", [["Distances of apes"], [], *([name, *D[i, : i + 1]] for i, name in enumerate(IDS))], ",")
    np.save("condensed.npy", pdist(X))
    for file in ("wrapped.phy", "numbered.phy", "titled.csv", "condensed.npy"):
        np.testing.assert_allclose(whole(build(distances=file)), D)
    lines("broken.txt", [["a", 0], ["b", 1, 0], ["c", 1, 1, 0], ["Note"], ["d", 1, 1, 1, 0]])
    with pytest.raises(InputError, match="broken.txt"):
        build(distances="broken.txt")
    lines("hollow.txt", ([name, *D[i, :i]] for i, name in enumerate(IDS)))
    with pytest.raises(InputError, match="without its diagonal"):
        build(kernels="hollow.txt")


def test_relationship_matrices(build):
    K = np.exp(-D)
    K[np.tril_indices(4)].astype("<f4").tofile("g.grm.bin")
    lines("g.rel", (K[i, : i + 1] for i in range(4)))
    lines("square.rel", K)
    for file in ("g.grm.id", "g.rel.id", "square.rel.id"):
        lines(file, [["#FID", "IID"], *([0, name] for name in IDS)])
    for file in ("g.grm.bin", "g.rel", "square.rel"):
        np.testing.assert_allclose(whole(build(kernels=file, order=IDS[::-1])), K[::-1, ::-1], rtol=1e-6)
    lines("g.grm.id", ([0, name] for name in IDS[:3]))
    with pytest.raises(InputError, match="for the 3 ids"):
        build(kernels="g.grm.bin")


@pytest.mark.parametrize("file", ["x.mtx", "x.txt", "x.mtx.gz"])
@pytest.mark.parametrize("kind", [np.array, sparse.coo_array])
def test_matrix_market(build, file, kind):
    scipy.io.mmwrite(stream := io.BytesIO(), kind(D), symmetry="symmetric")
    Path(file).write_bytes(gzip.compress(stream.getvalue()) if file.endswith("gz") else stream.getvalue())
    np.testing.assert_allclose(whole(build(distances=file)), D)


def test_index_value_rows(build, write):
    write(bare_txt="0:1.5 1:5\n1:6\n", counted_txt="2 2 3\n2 0:1.5 1:5\n0 1:6\n", short_txt="3 2 3\n2 0:1\n")
    for file in ("bare.txt", "counted.txt"):
        assert whole(build(features=file)).tolist() == [[1.5, 5], [0, 6]]
    assert build(features="counted.txt", labels="counted.txt").labels.names == ("0", "2")
    with pytest.raises(InputError, match="first line says 3"):
        build(features="short.txt")
    with gzip.open("x.gz", "wb") as stream:
        dump_svmlight_file(X, [1, 2, 2, 1], stream)
    np.testing.assert_array_equal(whole(build(features="x.gz")), X)


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(build, extension, monkeypatch):
    X.to_csv(f"rna.csv.{extension}")
    dataset = build(features=f"rna.csv.{extension}")
    assert (dataset.matrices[0].name, whole(dataset).tolist()) == ("rna", X.to_numpy().tolist())
    monkeypatch.setitem(LIMITS, "bytes in one array that must be read whole", 20)
    with pytest.raises(InputError, match="unpacked, has .* limit"):
        build(features=f"rna.csv.{extension}")


def test_files_that_are_read_whole_cannot_unpack_past_the_limit(build, monkeypatch):
    X.to_excel("x.xlsx")
    annotated().write_h5ad("x.h5ad")
    monkeypatch.setitem(LIMITS, "bytes in one array that must be read whole", 20)
    for file in ("x.xlsx", "x.h5ad", f"{R}/matrix.rds", f"{R}/frame.rds"):
        with pytest.raises(InputError, match="limit"):
            build(features=file)


def test_workbook(build):
    with pd.ExcelWriter("a.xlsx") as book:
        X.to_excel(book, sheet_name="rna", startrow=2, startcol=1)
        pd.DataFrame({"id": IDS, "age": 1, "status": LABELS})[::-1].to_excel(book, sheet_name="clinic", index=False)
    dataset = build(features="a.xlsx:rna", labels="a.xlsx:clinic:status")
    assert (dataset.matrices[0].name, dataset.labels.values.tolist()) == ("rna", LABELS)
    np.testing.assert_array_equal(whole(dataset), X)
    with pytest.raises(InputError, match="holds rna, clinic. Choose as in 'a.xlsx:rna'"):
        build(features="a.xlsx")
    with pd.ExcelWriter("b.xlsx") as book:
        pd.DataFrame({"About": ["Made by hand."]}).to_excel(book, sheet_name="Read me", index=False)
        X.to_excel(book)
    assert [(matrix.name, matrix.shape) for matrix in build(features="b.xlsx:a").matrices] == [("b", (4, 1))]


def test_arff_and_stata(build):
    attributes = [("a", "REAL"), ("b c", "NUMERIC"), ("class", ["not ill", "very, ill"])]
    data = [[1.5, None, "not ill"], [0, 2, "very, ill"]]
    Path("x.arff").write_text(arff.dumps({"relation": "t", "attributes": attributes, "data": data}))
    data = [{0: 1.5, 1: None}, {1: 2, 2: "very, ill"}]
    Path("sparse.arff").write_text(arff.dumps({"relation": "t", "attributes": attributes, "data": data}))
    frame = pd.DataFrame({"a": [1.5, 0], "b": [None, 2], "label": pd.Categorical(["not ill", "very, ill"])})
    frame.to_stata("x.dta", write_index=False)
    for file in ("x.arff", "sparse.arff", "x.dta"):
        dataset = build(features=file, labels=f"{file}:-1")
        np.testing.assert_array_equal(whole(dataset), [[1.5, np.nan], [0, 2]])
        assert (dataset.ids, dataset.labels.values.tolist()) == (None, ["not ill", "very, ill"])


def test_qiime_metadata(build):
    X.to_csv("x.csv")
    rows = [["#SampleID", "site"], ["#q2:types", "categorical"], ["# a note"], *zip(IDS, LABELS, strict=True)]
    lines("meta.tsv", rows)
    assert build(features="x.csv", labels="meta.tsv").labels.values.tolist() == LABELS


@pytest.mark.parametrize("block", [50, 400, 2**20])
@pytest.mark.parametrize("note", ["fine", "two\nlines", "a,b\n\nc,d,e"])
def test_a_line_break_in_a_cell_and_blocks_of_any_size(build, rng, monkeypatch, block, note):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    frame = pd.DataFrame({"id": range(300), "a": rng.normal(size=300), "note": ["fine"] * 9 + [note] * 291})
    frame.to_csv("x.csv", index=False)
    dataset = build(features="x.csv", labels="x.csv:note")
    assert (whole(dataset)[:, 0].tolist(), dataset.labels.values.tolist()) == (frame.a.tolist(), frame.note.tolist())


def test_a_folder_of_parquet_parts(build, rng):
    frame = pd.DataFrame({"a": rng.normal(size=36), "site": ["x", "y", "z"] * 12})
    dd.from_pandas(frame, npartitions=12).to_parquet("parts")
    dataset = build(features="parts")
    assert (whole(dataset)[:, 0].tolist(), dataset.matrices[0].categories) == (frame.a.tolist(), {1: ("x", "y", "z")})
    frame.rename_axis("id").reset_index().to_parquet("by_site", partition_cols=["site"], index=False)
    dataset = build(features="by_site", labels="by_site:site", order=list(map(str, range(36))))
    assert (whole(dataset)[:, 0].tolist(), dataset.labels.values.tolist()) == (frame.a.tolist(), frame.site.tolist())


def annotated(kind=np.array, order=slice(None)):
    data = anndata.AnnData(kind(X.to_numpy()), pd.DataFrame({"status": LABELS}, IDS), pd.DataFrame(index=["a", "b"]))
    data.obsm["X_pca"], data.obsp["near"] = X.to_numpy()[:, :1], D
    return data[order].copy()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix])
def test_anndata_and_mudata(build, kind):
    both = mudata.MuData({"rna": annotated(), "protein": annotated(kind, [3, 1, 0, 2])})
    annotated(kind).write_h5ad("a.h5ad")
    both.write("a.h5mu")
    dataset = build(features="a.h5ad a.h5ad:X_pca", distances="a.h5ad:obsp/near", labels="a.h5ad:status")
    assert (dataset.ids.tolist(), dataset.labels.values.tolist()) == (IDS, LABELS)
    assert [matrix.shape for matrix in dataset.matrices] == [(4, 4), (4, 2), (4, 1)]
    dataset = build(features="a.h5mu", labels="a.h5mu:protein/obs/status")
    assert ([one.name for one in dataset.matrices], dataset.labels.values.tolist()) == (["rna", "protein"], LABELS)
    np.testing.assert_array_equal(whole(dataset, 1), X)

    tables = as_tables(both)
    pd.testing.assert_frame_equal(tables["rna"], X, check_index_type=False, check_column_type=False)
    assert sparse.issparse(tables["protein"]) == (kind is not np.array)
    np.testing.assert_array_equal(sparse.csr_array(tables["protein"]).toarray(), X)
    assert sample_index(both).tolist() == IDS
    with pytest.raises(InputError, match="'protein' lacks the samples s4"):
        as_tables(mudata.MuData({"rna": annotated(), "protein": annotated(order=[0, 1, 2])}))


def test_other_containers():
    for frame in (pl.from_pandas(X), pl.from_pandas(X).lazy()):
        assert as_tables(frame).to_dict("list") == X.to_dict("list")
    assert (as_tables(X) is X, sample_index(X)) == (True, None)


def matlab_string(name):
    """The element in which MATLAB saves a string: an opaque object that points into the file's subsystem."""

    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data.ljust(-(-len(data) // 8) * 8, b"\0")

    scipy.io.savemat(stream := io.BytesIO(), {"x": np.uint32([[0xDD000000], [2], [1], [1], [1], [1]])})
    names = b"".join(element(1, text) for text in (name.encode(), b"MCOS", b"string"))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + stream.getvalue()[128:])


def test_matlab_file_with_strings(build):
    scipy.io.savemat("a.mat", {"D": D})
    with Path("a.mat").open("ab") as stream:
        stream.write(matlab_string("title") + matlab_string("note"))
    np.testing.assert_array_equal(whole(build(distances="a.mat")), D)
    with Path("a.mat").open("ab") as stream:
        stream.write(matlab_string("ids"))
    with pytest.raises(InputError, match="plain ids in 'ids'.*cellstr"):
        build(distances="a.mat")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("x.csv", "a,b\n1,2\n".encode("utf-16"), "is UTF-16 text"),
        ("x.csv", "a,b\n1,2\n".encode("utf-16-le"), "or UTF-16 text"),
        ("x.csv", "größe,b\n1,2\n".encode("cp1252"), "not UTF-8 text"),
        ("x.dat", np.arange(9.0).tobytes(), "a binary file"),
        ("x.csv", gzip.compress(b"1,2\n"), "gzip"),
        ("x.npy.gz", b"", "Unpack it"),
        ("x.sav", b"", "SPSS"),
        ("x.nc", b"CDF\1" + bytes(40), "netCDF 3"),
    ],
)
def test_what_stays_unread_is_named(build, file, content, message):
    Path(file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        build(features=file)


def test_a_missing_extra_is_named(build, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(InputError, match=r"pip install 'dakm\[r\]'"):
        build(features=f"{R}/matrix.rds")


def test_extras_are_not_imported_unasked():
    code = "import sys, dakm.readers; print({'anndata', 'polars', 'rdata', 'arff', 'h5py'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
