"""The quadratic programs behind SVM, AKM and MKL. Knows nothing of Dask, zarr or scikit-learn."""

from dakm.row_sources import RowReader
from dakm.solver.mkl import learn_weights
from dakm.solver.rows import Rows
from dakm.solver.svm import Effort, Solver

__all__ = ["Effort", "RowReader", "Rows", "Solver", "learn_weights"]
