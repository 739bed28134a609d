#!/usr/bin/env bash
# Installs the package outside the checkout, with no extras, from a wheel and then from a git URL,
# and uses it there, at first with NumPy alone.
# The git URL holds the last commit. Usage: tests/check_install.sh [PYTHON]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${1:-python3}" -m venv "$work/venv"
cd "$work"
unset PYTHONPATH
export PATH="$work/venv/bin:$PATH"
export JAX_COMPILATION_CACHE_DIR="${JAX_COMPILATION_CACHE_DIR:-$work/compiled}"
cp "$checkout/examples/hovercraft.py" .

use() {
  rwo train pointmass --steps 1000 --set validation_episodes=0 --out "$1"
  rwo export "$1" --out "$1.npz"
  python - "$1.npz" <<'PYTHON'
import sys

import envs_jax, rwojax, rwojax_bridges

for package in (envs_jax, rwojax, rwojax_bridges):
    assert package.__file__.startswith(sys.prefix), package.__file__
assert rwojax.evaluate(sys.argv[1], episodes=2).mean_return > 0
assert rwojax.evaluate("pointmass", episodes=2).mean_return > 90
assert rwojax.evaluate("car", "pixels", episodes=1).mean_return > 700
PYTHON
  rwo eval hovercraft:make_env:idle --episodes 2
  echo "Installed from a $1 on $(python --version): ok"
}

pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
pip install --quiet --no-compile --constraint "$checkout/constraints.txt" numpy
pip install --quiet --no-compile --no-deps dist/*.whl
python - "$checkout/notebooks/tuning.ipynb" <<'PYTHON'
import importlib.metadata, json, sys

import numpy as np
import rwojax

installed = {each.name for each in importlib.metadata.distributions()}
assert installed <= {"numpy", "rwojax", "pip", "setuptools"}, installed
for name in ("pointmass", "cartpole-robust", "car"):
    agent = rwojax.load_policy(name).agent()
    assert np.any(agent.reset() != agent.step(0.6))
agent, picture = rwojax.load_student("car-3d").agent(), np.full((64, 64, 3), 90, np.uint8)
assert np.any(agent.reset(picture) != agent.step(picture))
with open(sys.argv[1], encoding="utf-8") as notebook:
    cells = ["".join(cell["source"]) for cell in json.load(notebook)["cells"]]
exec(next(cell for cell in cells if "rwojax.tune(" in cell), example := {})
assert np.abs(example["tuner"].x - example["peak"]).max() < 0.15
print("With NumPy alone: ok")
PYTHON

pip install --quiet --no-compile --constraint "$checkout/constraints.txt" dist/*.whl
use wheel
python "$checkout/tests/run_page.py" "$checkout/docs/your-own-task.md" --steps 4096 --set expert_steps=4096

pip uninstall --quiet --yes rwojax
pip install --quiet --no-compile "git+file://${checkout// /%20}"
use git-url
