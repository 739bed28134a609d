import numpy as np
import pytest

from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.core.settings import checked
from rwojax.evaluation.estimator_errors import (
    blur_summary,
    error_summary,
    error_sums,
    matching_sensor,
)
from rwojax.evaluation.training_sensor import training_flags
from rwojax.tasks.registry import get_task


def test_errors_are_summarised_as_worked_by_hand():
    truth = np.array([[[np.nan], [1.0], [3.0], [1.0], [3.0]]])
    estimate = np.array([[[9.0], [1.5], [2.5], [1.5], [2.5]]])
    summary = error_summary(error_sums(estimate, truth, np.isnan(truth[..., 0])))
    assert summary.items() >= {"rms_error": [0.5], "spread": [1.0], "correlation": [-1.0]}.items()


def test_the_matching_sensor_has_the_errors_bulk_in_spite_of_rare_spikes():
    rng = np.random.default_rng(0)
    error = 0.01 * rng.standard_normal((2000, 20, 1))
    for step in range(1, 20):
        error[:, step] = 0.9 * error[:, step - 1] + np.sqrt(1 - 0.9**2) * error[:, step]
    error += 0.3 * (rng.random(error.shape) < 0.01)
    summary = error_summary(error_sums(error, 0 * error, np.zeros((2000, 20), bool)))
    sensor = Conditions(**checked(Conditions, matching_sensor(summary)))
    assert summary["correlation"][0] < 0.2
    assert sensor.reward_correlation == pytest.approx(0.9, abs=0.02)
    assert sensor.reward_noise == pytest.approx((0.01, np.hypot(0.01, 0.03)), rel=0.1)


def test_an_estimator_of_format_2_is_matched_by_its_rms_error():
    sensor = matching_sensor({"rms_error": [0.00493], "correlation": [0.961]})
    assert sensor == {"reward_noise": "0.0049", "reward_correlation": "0.96"}


def test_one_lost_episode_does_not_widen_the_matching_sensor():
    errors = {"rms_error": [0.008], "typical_error": [0.0005], "correlation": [0.98]}
    assert matching_sensor(errors)["reward_noise"] == "0.0005..0.002"
    blurred = errors | {"blur_below": [0.8], "blur_span": [0.5]}
    assert matching_sensor(blurred)["reward_noise"] == "0.0005..0.00075"


def test_a_blurring_sensor_is_matched_by_its_own_settings():
    rng, sensor = np.random.default_rng(0), Conditions(reward_blur_below=0.8, reward_blur_span=0.5)
    steps = 0.003 * rng.standard_normal((500, 20))
    truth = rng.uniform(0.45, 0.8, (500, 1)) + steps.cumsum(axis=1)
    feedback, seen = Feedback.initial(np, sensor, 1, (500,)), []
    for reward in truth.T:
        feedback = feedback.after(np, sensor, np.zeros(1), reward, (0.0, 0.0))
        seen.append(feedback.history.reward)
    first = np.zeros(truth.shape, bool)
    sums = error_sums(np.transpose(seen)[..., None], truth[..., None], first)
    found = Conditions(
        **checked(Conditions, matching_sensor(error_summary(sums) | blur_summary(sums)))
    )
    assert (found.reward_blur_below, found.reward_blur_span) == pytest.approx((0.8, 0.5), rel=0.05)
    for unblurred in (error_sums(truth[..., None] + 0.1, truth[..., None], first), 0 * sums):
        assert blur_summary(unblurred) == {}


def test_the_advised_training_names_the_robust_recipe_where_the_task_has_one():
    errors = {"rms_error": [0.02], "correlation": [0.5]}
    sensor = "--set reward_noise=0.02 --set reward_correlation=0.50"
    assert training_flags(get_task("car"), errors) == f"--recipe robust {sensor}"
    assert training_flags(get_task("fibre"), errors) == sensor
