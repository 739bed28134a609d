"""The features that any task can use, by the names that policy files know them by."""

import functools
from collections.abc import Callable

from rwojax.tasks import differences, features, inertia
from rwojax.tasks.features import FeatureMap
from rwojax.tasks.profile import Profile

UNMEASURED = {"raw": FeatureMap(features.raw), differences.DIFFERENCES: differences.FEATURE_MAP}

# These features are made from a task's profile.
MEASURED: dict[str, Callable[[Profile], FeatureMap]] = {
    features.STANDARDISED: lambda each: FeatureMap(functools.partial(features.standardised, each)),
    features.GENERIC: lambda each: FeatureMap(functools.partial(features.generic, each)),
    features.GENERIC_DELAYED: features.generic_delayed,
    inertia.GENERIC_INERTIAL: inertia.feature_map,
}
