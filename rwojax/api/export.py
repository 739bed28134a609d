"""Writing a policy to a file of its own."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from rwojax.api.load_policy import load_policy
from rwojax.core.arguments import checked_arguments
from rwojax.core.errors import InputError, missing_extra, unwritable
from rwojax.core.files import replacing
from rwojax.core.json_text import json_text
from rwojax.core.user_code import blamed
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import save_policy
from rwojax.policies.stateless_step import step_of


@checked_arguments
def export(
    policy: Controller | str | os.PathLike,
    out: str | os.PathLike,
    *,
    features: str | Callable | None = None,
) -> Path:
    """Do what `rwo export` does: write a policy file (`.npz`) or one step in ONNX (`.onnx`)."""
    path = Path(out)
    write = {".npz": save_policy, ".onnx": _save_onnx}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"The file's name must end in .npz or .onnx, unlike {path}.")
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name, or delete it.")
    loaded = policy if isinstance(policy, Controller) else load_policy(policy, features=features)
    if not isinstance(loaded, Policy):
        raise InputError("Only a trained policy can be exported, not a baseline.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write(loaded, path)
    except OSError as error:
        raise unwritable(path, error) from error
    return path


def _save_onnx(policy: Policy, path: Path) -> None:
    try:
        import onnx
    except ImportError as error:
        raise missing_extra("Exporting to ONNX", "onnx", error) from error
    import jax.numpy as jnp

    from rwojax.policies.onnx_graph import to_onnx

    with blamed("Exporting to ONNX"):
        model = to_onnx(*step_of(policy, jnp), name=policy.task.name)
    low, high = policy.task.action_bounds
    about = {
        "task": policy.task.name,
        "observe": policy.observe,
        "features": policy.features,
        "action_low": json.dumps(low.tolist()),
        "action_high": json.dumps(high.tolist()),
        "provenance": json_text(policy.provenance),
    }
    onnx.helper.set_model_props(model, about)
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
