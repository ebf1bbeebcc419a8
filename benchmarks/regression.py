"""Two small regressions, fitted by Newton's method so that a run is exactly repeatable."""

from collections.abc import Mapping, Sequence

import numpy as np

from memory.search.corpus import Mask, Scores

_PENALTY = 0.02
_STEPS = 12
_LONGEST_STEP = 5


def fit_logistic(
    rows: Sequence[Mapping[str, float]], labels: Sequence[bool]
) -> tuple[dict[str, float], Scores]:
    """Returns a weight for each signal and for "constant", and each row's weighted sum."""
    table = np.array([[*row.values(), 1] for row in rows])
    weights = np.zeros(table.shape[1])
    for _ in range(_STEPS):
        chances = 1 / (1 + np.exp(-table @ weights))
        curvature = (table.T * chances * (1 - chances)) @ table
        weights = _step(weights, table.T @ (chances - labels), curvature)
    return dict(zip([*rows[0], "constant"], weights, strict=True)), table @ weights


def fit_choice(choices: Sequence[tuple[Scores, Mask]]) -> Scores:
    """Returns the weights under which a softmax over each table's rows best picks a marked one."""
    weights = np.zeros(choices[0][0].shape[1])
    for _ in range(_STEPS):
        slope, curvature = np.zeros(len(weights)), np.zeros((len(weights), len(weights)))
        for table, marked in choices:
            odds = np.exp(table @ weights)
            chances, wanted = odds / odds.sum(), odds * marked / (odds @ marked)
            centred = table - chances @ table
            slope += (chances - wanted) @ table
            curvature += (centred.T * chances) @ centred
        weights = _step(weights, slope, curvature)
    return weights


def _step(weights: Scores, slope: Scores, curvature: Scores) -> Scores:
    step = np.linalg.solve(curvature + _PENALTY * np.eye(len(weights)), slope + _PENALTY * weights)
    return weights - step / max(1, np.abs(step).max() / _LONGEST_STEP)
