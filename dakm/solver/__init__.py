"""The quadratic programs behind SVM, AKM and MKL. Knows nothing of Dask, zarr or scikit-learn."""

from dakm.solver.mkl import learn_weights
from dakm.solver.rows import Reader, Rows
from dakm.solver.svm import Effort, Solver

__all__ = ["Effort", "Reader", "Rows", "Solver", "learn_weights"]
