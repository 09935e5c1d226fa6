from dataclasses import replace

import numpy as np
import pytest

from dakm.tasks import Multilabel
from dakm.tasks.classification import of_classes
from dakm.tasks.folds import stratified_folds


def held(folds):
    return [fold.held.tolist() for fold in folds]


@pytest.mark.parametrize("seed", range(5))
def test_folds_partition_the_samples_and_spread_each_class(seed):
    codes = np.random.default_rng(seed).choice(4, 103, p=[0.6, 0.25, 0.1, 0.05])
    folds = stratified_folds(of_classes(codes, 4), 5, seed)
    assert sorted(np.concatenate(held(folds))) == list(range(103))
    assert all(sorted([*fold.train, *fold.held]) == list(range(103)) for fold in folds)
    assert np.ptp([np.bincount(codes[fold.held], minlength=4) for fold in folds], axis=0).max() <= 1


def test_folds_are_shuffled_seeded_and_blind_to_class_names():
    codes = np.repeat([0, 1, 2], 20)
    folds = held(stratified_folds(of_classes(codes, 3), 5, 0))
    assert folds == held(stratified_folds(of_classes(2 - codes, 3), 5, 0))
    assert folds != held(stratified_folds(of_classes(codes, 3), 5, 1))


@pytest.mark.parametrize(("sizes", "expected"), [((30, 3), 3), ((30, 30, 1), 5), ((30, 1), 0), ((2, 2), 2)])
def test_their_number_is_cut_to_what_the_classes_allow(sizes, expected):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    assert len(stratified_folds(of_classes(codes, len(sizes)), 5, 0)) == expected


def test_a_rare_label_reaches_every_fold():
    signs = np.random.default_rng(0).choice([-1, 1], (200, 3)).astype(np.int8)
    signs[:, 1] = np.where(np.arange(200) < 5, 1, -1)
    folds = stratified_folds(Multilabel(signs, np.ones((200, 1))), 5, 0)
    assert [(signs[fold.held, 1] > 0).sum() for fold in folds] == [1] * 5


def test_units_stay_whole():
    units = np.random.default_rng(0).integers(0, 20, 150)
    folds = stratified_folds(replace(of_classes(units % 2, 2), groups=units), 5, 0)
    assert len(folds) == 5
    assert not any(set(units[fold.train]) & set(units[fold.held]) for fold in folds)
