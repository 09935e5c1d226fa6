"""What the names of files, variables and columns say about their contents."""

import re

ID = re.compile(r"#?(sample[ _.-]?)?ids?|row[ _.]?names?|__index_level_0__", re.I)
"""A column or variable of sample ids, wherever it stands."""
FIRST_COLUMN_ID = re.compile(
    r"|unnamed: 0|samples?|index|((sample|file|image)[ _.]?)?name|image|file|patient|subject"
    r"|.*([ _.]id|(?-i:[a-z]I[Dd]))",
    re.I,
)
LABEL = re.compile(r"y|gt|gnd|truth|(class|true)?[ _]?labels?|class(es)?|targets?", re.I)
GROUP = re.compile(r"(sample[ _]?)?groups?|(patient|subject)s?([ _]?id)?", re.I)
SPLIT = re.compile(r"splits?[ _]?\d*|set|subset|part", re.I)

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
    numbers = [re.sub(f"(?i)^({prefix})", "", name) for name in names]
    return any(numbers == [str(start + i) for i in range(len(names))] for start in (0, 1))


def on_side(names: list[str], wanted: str) -> list[str]:
    """Of a file's variables, those for "train" or for "test" samples, where their names tell."""
    if wanted == "test":
        return [name for name in names if side(name) == "test"] or names
    return [name for name in names if side(name) != "test"] or names
