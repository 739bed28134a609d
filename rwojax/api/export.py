"""Writing a policy, a student or an estimator to a file of its own."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rwojax.api.load_policy import find_controller
from rwojax.core import arguments
from rwojax.core.errors import InputError, missing_extra, unwritable
from rwojax.core.files import replacing
from rwojax.core.json_text import json_text
from rwojax.core.user_code import blamed
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import save_policy, shipped_policies
from rwojax.policies.stateless_step import step_of
from rwojax.policies.vision_file import estimator_at, is_student, load_student, save_model
from rwojax.policies.vision_model import VisionModel
from rwojax.policies.vision_step import vision_step_of


def export(
    policy: Controller | str | os.PathLike,
    out: str | os.PathLike,
    *,
    features: str | Callable | None = None,
    memory: Any = None,
    network: Any = None,
) -> Path:
    """Write a policy, a student or an estimator to a policy file or to an ONNX file.

    The command `rwo export` does the same.

    Args:
        policy: What to export: a loaded policy or student, a shipped name, a run folder or a file.
            A baseline cannot be exported.
        out: The new file to write. A name that ends in `.npz` gives a policy file. A name that ends
            in `.onnx` gives an ONNX graph of one step, and needs the `onnx` extra.
        features: Your own feature function, or its `module:function` name. Needed only for a policy
            that was trained with that function.
        memory: Your own Flax RNN cell, or its `module:function` name. Needed only for a policy that
            was trained with that cell.
        network: Your own `rwojax.rl.Network`, or its `module:function` name. Needed only for a
            policy that was trained with that network.

    Returns:
        The path of the file that was written.

    Raises:
        InputError: If `out` already exists or has another suffix, if `policy` is a baseline, or if
            your own code uses an operation that cannot be translated to ONNX.
    """
    arguments.require(
        "a policy, or its name or path", Controller | str | os.PathLike, policy=policy
    )
    arguments.require("text or a path", str | os.PathLike, out=out)
    path = Path(out)
    write = {".npz": _save_npz, ".onnx": _save_onnx}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"The file's name must end in .npz or .onnx, unlike {path}.")
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name, or delete it.")
    loaded = _loaded(policy, features, memory, network)
    if not isinstance(loaded, Policy | VisionModel):
        raise InputError("Only a trained policy can be exported, not a baseline.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write(loaded, path)
    except OSError as error:
        raise unwritable(path, error) from error
    return path


def _loaded(source: Controller | str | os.PathLike, *own: Any) -> object:
    if isinstance(source, Controller):
        return source
    if is_student(source):
        return load_student(source)
    estimator = None if source in shipped_policies() else estimator_at(source)
    return estimator or find_controller(source, *own)


def _save_npz(policy: Policy | VisionModel, path: Path) -> None:
    if isinstance(policy, Policy):
        save_policy(policy, path)
    else:
        save_model(policy, path)


def _save_onnx(policy: Policy | VisionModel, path: Path) -> None:
    try:
        import onnx
    except ImportError as error:
        raise missing_extra("Exporting to ONNX", "onnx", error) from error
    import jax.numpy as jnp

    from rwojax.policies.onnx_graph import to_onnx

    with blamed("Exporting to ONNX"):
        if isinstance(policy, Policy):
            step, reads = (
                step_of(policy, jnp),
                {"observe": policy.observe, "features": policy.features},
            )
        else:
            step, reads = (
                vision_step_of(policy, jnp),
                {"observe": "pixels", "target": policy.target},
            )
        model = to_onnx(*step, name=policy.task.name)
    low, high = policy.task.action_bounds
    about = {
        "task": policy.task.name,
        **reads,
        "action_low": json.dumps(low.tolist()),
        "action_high": json.dumps(high.tolist()),
        "provenance": json_text(policy.provenance),
    }
    onnx.helper.set_model_props(model, about)
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
