"""The fits that `calibrate` adds to Platt and temperature scaling, against scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from localjudge import CalibrationError
from localjudge.calibration import fit_head, fit_isotonic, fit_platt, fit_temperature


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    x = random.normal(0, 3, 300).round(1)
    return x, (random.logistic(size=300) < 0.5 * x - 1).astype(int)


def test_platt_scaling_is_logistic_regression(rows):
    x, y = rows
    oracle = LogisticRegression(C=1e9, tol=1e-10).fit(x[:, None], y)
    platt = fit_platt(x, y, strength=1e-9)
    assert (platt.slope, platt.intercept) == pytest.approx(
        (oracle.coef_[0, 0], oracle.intercept_[0]), abs=1e-5
    )


def test_the_isotonic_curve_runs_through_the_middle_of_each_step(rows):
    x, y = rows
    steps = IsotonicRegression().fit_transform(x, y)
    curve = fit_isotonic(x, y)
    assert len(curve.logits) == len(np.unique(steps)) > 5
    for height in np.unique(steps):
        assert curve(x[steps == height].mean()) == pytest.approx(
            np.clip(height, 1 / 302, 301 / 302)
        )


def test_a_shrunk_temperature_has_the_least_penalised_loss():
    random = np.random.default_rng(0)
    x = random.normal(0, 4, (30, 3))
    y = (x / 4 + random.gumbel(size=x.shape)).argmax(axis=1)

    def loss(inverse):
        return log_loss(y, softmax(x * inverse, axis=1), normalize=False) + 20 * (inverse - 1) ** 2

    best = minimize_scalar(loss, bounds=(0.05, 2), method="bounded").x
    assert fit_temperature(x, y, strength=40).temperature == pytest.approx(1 / best, rel=1e-3)
    assert fit_temperature(x, y).temperature > 1 / best


def test_a_head_is_ridge_logistic_regression_on_the_standardised_state(rows):
    x, y = rows
    features = np.random.default_rng(1).normal(3, 2, (300, 16)) + y[:, None]
    scaled = (features - features.mean(axis=0)) / features.std(axis=0) / 4
    design = np.column_stack([x * 1000, scaled])  # So large a column is all but unpenalised.
    oracle = LogisticRegression(C=2, solver="newton-cholesky", tol=1e-10).fit(design, y)
    head = fit_head(x, features, y, strength=0.5)
    ours = [head(logit, state) for logit, state in zip(x, features, strict=True)]
    assert ours == pytest.approx(oracle.predict_proba(design)[:, 1], abs=2e-3)


def test_a_head_all_but_ignores_a_state_of_noise(rows):
    x, y = rows
    features = np.random.default_rng(1).normal(size=(300, 400))
    features[:, 0] = 7
    assert np.std(features @ fit_head(x, features, y).weights) < 0.2


def test_one_class_cannot_be_fitted():
    with pytest.raises(CalibrationError, match="only one class"):
        fit_isotonic([1.0, 2.0], [1, 1])
