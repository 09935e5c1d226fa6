"""MATLAB files. Versions before 7.3 are read whole."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import scipy.io

from dakm.readers.variables import Variable, Variables, cell_array, check_whole, in_memory, unusable


def read_matlab(path: Path, scratch: Path) -> Variables:
    with path.open("rb") as stream:
        major, _ = scipy.io.matlab.matfile_version(stream)
        if major == 2:
            from dakm.readers.hdf5 import read_hdf5

            return read_hdf5(path, scratch)
        contents = {}
        # SciPy can neither list a file that holds a string or a table, nor name more than one: take each by itself.
        for _, one in scipy.io.matlab.varmats_from_mat(stream) if major else [("", stream)]:
            with suppress(TypeError):
                for name, shape, matlab_class in scipy.io.whosmat(one):
                    check_whole(shape[1:] if matlab_class == "sparse" else shape, f"{path}:{name}")
            for name, value in scipy.io.loadmat(one).items():
                is_opaque = isinstance(value, scipy.io.matlab.MatlabOpaque) and name == "None"
                contents[value[0][0].decode() if is_opaque else name] = value
    return _flatten({name: value for name, value in contents.items() if not name.startswith("__")})


def _flatten(contents: dict[str, Any]) -> Variables:
    """The fields of a struct become variables named struct/field."""
    variables: Variables = {}
    for name, value in contents.items():
        if value.dtype.names and value.size == 1 and not isinstance(value, scipy.io.matlab.MatlabOpaque):
            variables |= _flatten({f"{name}/{field}": value[field].item() for field in value.dtype.names})
        else:
            variables[name] = _variable(value)
    return variables


def _variable(value: Any) -> Variable:
    if value.dtype.names:
        return unusable("a MATLAB string, table, object or struct array: save text as cellstr")
    if value.dtype.hasobject:
        return cell_array([_variable(cell) for cell in value.ravel(order="F")])
    return in_memory(value, matlab=True)
