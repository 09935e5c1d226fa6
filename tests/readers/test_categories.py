"""Categories, dates and empty cells among the features, and continuous targets."""

import numpy as np
import pandas as pd
import pytest

from dakm.errors import InputError
from dakm.readers import column_levels, column_numbers, read_new_samples

FRAME = pd.DataFrame(
    {
        "colour": ["red", "blue", None, "red"] * 6,
        "size": [1.5, np.nan, 3, 4] * 6,
        "ok": [True, False, False, True] * 6,
        "day": pd.to_datetime(["1970-01-02", "2024-01-31", None, "1970-01-01"] * 6),
    }
)
ROWS = [[1, 1.5, 1, 86400], [0, np.nan, 0, 1706659200], [np.nan, 3, 0, np.nan], [1, 4, 1, 0]] * 6
SAVERS = {
    "x.csv": lambda frame, file: frame.to_csv(file, index=False),
    "x.txt": lambda frame, file: frame.to_csv(file, index=False, sep=";", decimal=",", na_rep="NA"),
    "x.parquet": pd.DataFrame.to_parquet,
    "x.pq": lambda frame, file: frame.astype({"colour": "category"}).to_parquet(file),
    "x.feather": pd.DataFrame.to_feather,
    "x.xlsx": lambda frame, file: frame.to_excel(file, index=False),
}


@pytest.mark.parametrize("file", SAVERS)
def test_every_format_gives_the_same_table(build, file):
    SAVERS[file](FRAME, file)
    (matrix,) = build(features=file).matrices
    assert matrix.categories == {0: ("blue", "red"), 2: ("False", "True")}
    np.testing.assert_array_equal(matrix.read(slice(None)), ROWS)
    assert build(features=f"{file}:ok,size").matrices[0].categories == {0: ("False", "True")}


def test_test_files_share_the_levels(build, write):
    write(a_csv="id,c,x\np,red,1\nq,blue,2\n", b_csv="id,x,c\nr,3,7\ns,4,red\nt,5,\n", bad_csv="id,c,x\nr,red,big\n")
    (matrix,) = build(features="a.csv", test_features="b.csv").matrices
    assert matrix.categories == {0: ("blue", "red", "7")}
    np.testing.assert_array_equal(matrix.read(slice(1, None), slice(1)).ravel(), [0, 2, 1, np.nan])
    with pytest.raises(InputError, match="column x holds 'big'"):
        build(features="a.csv", test_features="bad.csv")


@pytest.mark.parametrize("cell", ["red", "1.50"])
def test_one_new_sample(write, tmp_path, cell):
    write(x_csv=f"name,x\n{cell},2.5\n")
    dataset = read_new_samples(features=["x.csv"], categorical=["name"], scratch=tmp_path)
    assert (dataset.ids, dataset.matrices[0].categories) == (None, {0: (cell,)})


@pytest.mark.parametrize("row", [0, 7, 299])
@pytest.mark.parametrize("word", ["oops", "<0.1", "#DIV/0!"])
def test_a_stray_word_is_named(build, row, word):
    frame = pd.DataFrame({"a": np.arange(300) / 7, "b": np.arange(300) / 3}, dtype=object)
    frame.loc[row, "b"] = word
    frame.to_csv("x.csv", index=False)
    with pytest.raises(InputError, match=rf"line {row + 2}, column b holds '{word}'.*\n.*x.csv:1 "):
        build(features="x.csv")
    assert build(features="x.csv:1").n_samples == 300


def test_free_text_is_named(build):
    FRAME.assign(notes=[f"seen {i} times" for i in range(24)]).to_csv("x.csv", index=False)
    with pytest.raises(InputError, match="column notes holds free text"):
        build(features="x.csv")


@pytest.mark.parametrize(
    ("text", "message"), [("1,2\n2,\n", "line 2, column 2 is empty"), ("1,a,2\n2,b,1\n3,b,1\n", "2 holds 'a'")]
)
def test_a_kernel_holds_only_numbers(build, write, text, message):
    write(k_csv=text)
    with pytest.raises(InputError, match=message):
        build(kernels="k.csv")


def test_levels_of_a_series():
    assert column_levels("x", pd.Series([1.5, None])) is column_levels("x", pd.Series(["1.5", "NA"])) is None
    assert column_levels("x", pd.Series([2, 1, 2], dtype="category")) == ("1", "2")
    np.testing.assert_array_equal(column_numbers(pd.Series(["b", "c", None]), ("a", "b")), [1, np.nan, np.nan])
    with pytest.raises(InputError, match="column share holds '12%'"):
        column_levels("share", pd.Series(["12%", "7%"] * 3))


def test_targets(build, write):
    write(t_csv="id,f,height,mass\na,1,0.1,7\nb,2,,\nc,3,2.5,9\n", y_csv="id,u,v\nc,1.5,2\na,3,4\n")
    one = build(features="t.csv", targets="t.csv:height")
    assert (one.labels.continuous, one.labels.names, one.matrices[0].column_names) == (True, ("height",), ("f", "mass"))
    assert one.labels.values[one.labels.known].tolist() == [[0.1], [2.5]]
    both = build(features="t.csv", targets="y.csv").labels
    assert (both.names, both.values[both.known].tolist()) == (("u", "v"), [[3, 4], [1.5, 2]])
    np.savez("a.npz", X=np.ones((3, 4)), Y=np.arange(6).reshape(3, 2))
    assert build(features="a.npz", targets="a.npz").labels.values.tolist() == [[0, 1], [2, 3], [4, 5]]
    write(y_csv="id,u\na,high\nb,low\nc,low\n")
    with pytest.raises(InputError, match="column u holds 'high'"):
        build(features="t.csv", targets="y.csv")
