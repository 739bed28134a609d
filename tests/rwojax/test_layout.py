"""The rules of `docs/architecture.md` that import-linter cannot state."""

import ast
import re
from pathlib import Path

import pytest

import rwojax

PACKAGE = Path(rwojax.__file__).parent
MODULES = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def test_no_module_lies_loose():
    assert [path.name for path in MODULES if len(path.parts) == 1] == ["__init__.py"]


def test_few_of_our_own_imports_hide_in_functions():
    hidden = {
        (path, node.lineno)
        for path, text in MODULES.items()
        for function in ast.walk(ast.parse(text))
        if isinstance(function, ast.FunctionDef) and path.parts[0] != "cli"
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
        and re.match(r"\w+ (rwojax|envs_jax)", ast.unparse(node))
    }
    assert 0 < len(hidden) <= 8, hidden


@pytest.mark.parametrize("task", ["car", "cartpole", "pointmass"])
def test_only_its_folder_the_registry_and_the_experiments_name_a_task(task):
    """A docstring may give a task as an example."""
    code = {path: re.sub(r'(?s)""".*?"""', "", text) for path, text in MODULES.items()}
    named = {path for path, text in code.items() if re.search(rf"(?i)\b{task}(\b|_)", text)}
    allowed = (f"tasks/{task}/", "tasks/registry.py", "experiments/", "examples/")
    assert named and not [path for path in named if not path.as_posix().startswith(allowed)]


def test_the_learner_loads_nothing_of_ours_but_the_networks_and_the_core(python):
    loaded = python("import sys, rwojax.rl.ppo; print(*sys.modules)").split()
    ours = {
        ".".join(name.split(".")[:2]) for name in loaded if name.startswith(("rwojax", "envs_jax"))
    }
    assert ours == {"rwojax", "rwojax.rl", "rwojax.networks", "rwojax.core"}


def test_one_ppo_update_reads_in_one_sitting():
    read = ("types", "wrappers", "rollout", "losses", "extra_losses", "ppo", "learner")
    assert sum(len(MODULES[Path(f"rl/{name}.py")].splitlines()) for name in read) <= 800
