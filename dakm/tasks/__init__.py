"""What is to be predicted: the problems to solve, the folds, and how scores are combined and judged."""

from dakm.tasks.base import TASKS, Scoring, Task
from dakm.tasks.classification import Binary, Classification, Multiclass, Multilabel
from dakm.tasks.regression import Regression

__all__ = ["TASKS", "Binary", "Classification", "Multiclass", "Multilabel", "Regression", "Scoring", "Task"]
