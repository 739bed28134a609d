"""Reading a policy's belief head. Only training needs the head, so only checkpoints store it."""

import warnings

import numpy as np

from rwojax.core.errors import InputError
from rwojax.evaluation.trace import Head
from rwojax.networks.shared import is_shared
from rwojax.policies.policy import Policy
from rwojax.runs import checkpoint


def kept_belief_head(policy: Policy) -> Head | None:
    """Return the belief head's kernel and bias, from the checkpoint of `policy`'s run.

    Returns None if the run trained no belief head, or if the policy was moved out of its folder.
    """
    config, step = policy.provenance.get("config", {}), policy.provenance.get("step", -1)
    if policy.path is None or policy.own or policy.observe != "reward":
        return None
    if not config.get("belief_weight"):
        return None
    # The runs of a sweep share the checkpoint of the folder above.
    folders = [each / checkpoint.FOLDER for each in policy.path.absolute().parents[:2]]
    saved = next((each for each in folders if step in checkpoint.saved_steps(each)), None)
    if saved is None:
        return None
    try:
        arrays = checkpoint.read(saved, step)
    except InputError as error:
        warnings.warn(f"{error} The trace has no belief.", stacklevel=2)
        return None
    last = "axis_heads" if is_shared(policy.weights) else "mean"  # identifies a run of a sweep
    names = f"{last}-kernel", "belief_out-kernel", "belief_out-bias"
    mean, kernel, bias = (arrays.get(f"learner-params-{name}") for name in names)
    if mean is None or kernel is None or bias is None:
        return None
    if mean.ndim == 2:
        mean, kernel, bias = mean[None], kernel[None], bias[None]
    own = policy.weights[f"{last}.kernel"]
    return next(
        ((kernel[i], bias[i]) for i in range(len(mean)) if np.array_equal(mean[i], own)), None
    )
