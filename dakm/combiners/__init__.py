"""How kernels become blocks, and blocks one model. Importing a combiner's class makes its name known."""

from dakm.combiners import akm, closed_form, mkl, product
from dakm.combiners.base import BLOCKS, WEIGHTINGS, Combiner, Weighting
from dakm.combiners.names import parse_weighting

__all__ = ["BLOCKS", "WEIGHTINGS", "Combiner", "Weighting", "akm", "closed_form", "mkl", "parse_weighting", "product"]
