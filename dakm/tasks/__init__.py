"""What is to be predicted: the problems to solve, the folds, and how scores are combined and judged."""

from dakm.tasks.base import TASKS, Scoring, Task
from dakm.tasks.classification import Binary, Classification, Multiclass, Multilabel

__all__ = ["TASKS", "Binary", "Classification", "Multiclass", "Multilabel", "Scoring", "Task"]
