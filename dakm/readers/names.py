"""What the names of files, variables and columns say about their contents."""

import re

ID = re.compile(r"#?((sample[ _.-]?)?ids?|IID)|row[ _.]?names?|obs_names", re.I)
"""A column or variable of sample ids, wherever it stands."""
NAMELESS = re.compile(r"|unnamed: 0|\.\.\.1|__index_level_\d__|__null_dask_index__", re.I)
"""What pandas, R and Dask call an index that has no name."""
ID_LIKE = re.compile(
    r"#?(samples?|patient|subject|participant|barcode|accession|eid|mrn)|(sample|file|image)[ _.-]?names?"
    r"|(sample|patient|subject|case|record|serial)[ _.]?(id|no|nr|number|code)s?\.?|.*([ _.-]ids?|(?-i:[a-z]I[Dd]))",
    re.I,
)
"""A column of ids, if its values differ."""
FIRST_COLUMN_ID = re.compile(rf"{NAMELESS.pattern}|{ID_LIKE.pattern}|#?FID|index|names?|image|file|axis1", re.I)
DEFAULT_HEADER = r"(V|X|Var|col|column)_?(?=\d)"
"""What R, MATLAB and pandas put before the number of a nameless column."""
FEATURE_NAMES = re.compile(r"feat|col|var|gene|axis0|items", re.I)
LABEL = re.compile(r"y|gt|gnd|truth|(class|true)?[ _]?labels?|class(es)?|targets?", re.I)
GROUP = re.compile(r"(sample[ _]?)?groups?|(patient|subject)s?([ _]?id)?", re.I)
SPLIT = re.compile(r"splits?[ _]?\d*|set|subset|part", re.I)
USUAL = re.compile("|".join(name.pattern for name in (ID, LABEL, GROUP, SPLIT)), re.I)

# The word stands alone, starts a camel-case word, or follows a one-letter name: a_train, aTrain, trainX, Xtrain.
_SIDE = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=T)|(?<=^[KDXYy]))(?i:(train(?:ing|val)?|trn)|(test(?:ing)?|tst))(?![a-z])"
)


def side(name: str) -> str | None:
    """Whether a name speaks of "train" or of "test" samples, if of either."""
    found = _SIDE.search(name)
    return found and ("train" if found[1] else "test")


def without_side(name: str) -> str:
    """A name without its train or test word: Composition_Train is Composition, and train/data is data."""
    found = _SIDE.search(name)
    if not found:
        return name
    before, after = name[: found.start()], name[found.end() :]
    return (before.rstrip("_-./ ") + after).strip("_-./ ")


def says(pattern: re.Pattern[str], name: str) -> bool:
    """Whether the last part of a variable's name, apart from a train or test word, is one of `pattern`."""
    return pattern.fullmatch(without_side(name).rpartition("/")[2]) is not None


def is_numbering(names: list[str] | tuple[str, ...], prefix: str = "") -> bool:
    """Whether names only count from 0 or 1, as R and pandas do by default. `prefix` is a regular expression."""
    mark = re.compile(f"^({prefix})", re.I)
    return any(all(mark.sub("", name) == str(i) for i, name in enumerate(names, start)) for start in (0, 1))


def on_side(names: list[str], wanted: str) -> list[str]:
    """Of a file's variables, those for "train" or for "test" samples, where their names tell."""
    if wanted == "test":
        return [name for name in names if side(name) == "test"] or names
    return [name for name in names if side(name) != "test"] or names
