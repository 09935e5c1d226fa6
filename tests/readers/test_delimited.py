"""Text tables as people save them."""

from pathlib import Path

import pytest

from dakm.errors import InputError
from dakm.readers import read_text

CLEAN = "id,a,b\ns1,1.5,-2\ns2,0.25,4\ns3,7,8\n"
SAME = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "stray spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": "My data\nExported,today\n\n" + CLEAN,
    "padded title": "sep=,\nMy data,,\n" + CLEAN,
    "comment": "# by hand, mostly\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "minus sign": CLEAN.replace("-", "−"),
    "ids last": "a,b,Sample ID\n1.5,-2,s1\n0.25,4,s2\n7,8,s3\n",
    "write.csv": '"","a","b"\n"s1",1.5,-2\n"s2",0.25,4\n"s3",7,8\n',
    "write.table": '"a" "b"\n"s1" 1.5 -2\n"s2" 0.25 4\n"s3" 7 8\n',
    "row numbers": ",id,a,b\n0,s1,1.5,-2\n1,s2,0.25,4\n2,s3,7,8\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_same_table(build, write, text):
    write(x_txt=text)
    dataset = build(features="x.txt")
    (matrix,) = dataset.matrices
    assert (dataset.ids.tolist(), matrix.column_names) == (["s1", "s2", "s3"], ("a", "b"))
    assert matrix.read(slice(None)).tolist() == [[1.5, -2], [0.25, 4], [7, 8]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "nothing below"),
        ("oops,2,3\n3,4,5\n6,7,8\n", "line 1, column 1 holds 'oops'"),
        (CLEAN.replace("4", "four"), "line 3, column b holds 'four'"),
        (CLEAN + "s4,1\n", "line 5 has 2 cells"),
        (CLEAN + "s4,1,2,3\n", "line 5 has 4 cells"),
        (CLEAN + "s1,1,2\n", "repeats 's1'"),
        (CLEAN + "Total,8.75,10\n", "'Total'"),
        (CLEAN.replace("s2", '"s2'), "line 3 opens a quote"),
        ('a,b\n1,x\n2,"y\n3,x\n4,x\n', "line 3 opens a quote"),
        ("a;b\n1.234;5\n2;6\n", "thousands"),
        ("a;b\n1,5;0,5\n2.5;6\n", "one decimal mark"),
        ("age\n1,5\n20,25\n3,5\n", "decimal commas"),
        ("1 1:2\n1 2:x\n1 1:3\n", "line 2 is not in LIBSVM's format"),
    ],
)
def test_refused(build, write, text, message):
    write(x_csv=text)
    with pytest.raises(InputError, match=message):
        build(features="x.csv")


@pytest.mark.parametrize(
    ("selector", "expected"),
    [("", [1, 2, 3]), (":1..-2", [1, 2, 3]), (":2..", [2, 3]), (":-2,1", [3, 1]), (":hog*", [1, 2]), (":AGE", [3])],
)
def test_selectors_never_pick_the_label(build, write, selector, expected):
    write(x_csv="hog1,hog2,age,kind\n1,2,3,0\n4,5,6,1\n")
    assert build(features=f"x.csv{selector}", labels="./x.csv:-1").matrices[0].read(slice(1)).tolist() == [expected]


def test_path_with_equals_sign_and_colon(build):
    Path("C=1:a.csv").write_text("1,2\n3,4\n")
    assert [(matrix.name, matrix.shape) for matrix in build(features="v=C=1:a.csv:2").matrices] == [("v", (2, 1))]


def test_read_text(write):
    write(a_toml="\ufeffa = 1\r\n")
    assert read_text("a.toml") == "a = 1\n"
    Path("a.toml").write_text("a = 1", encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_text("a.toml")
