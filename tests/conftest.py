import contextlib
import gc
import os
import signal
import subprocess
import sys

import jax
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("search", settings.get_profile("seeded"), derandomize=False)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and some tests send Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

gc.set_threshold(100_000)  # as `rwo` does: tracing makes millions of lasting objects

# Only this process has four simulated devices. The commands that it starts choose their own.
jax.config.update("jax_num_cpu_devices", 4)

# Compiling is most of the suite's time. This level saves about a fifth of it, and still vectorises.
os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=1 {os.environ.get('XLA_FLAGS', '')}"
if jax.__version_info__ < (0, 11):  # where the older code generator is known to exist
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
    os.environ["XLA_FLAGS"] += " --xla_cpu_parallel_codegen_split_count=1"
    os.environ["XLA_FLAGS"] += " --xla_llvm_disable_expensive_passes=true"
# Until the fixture below names a folder, nothing may reach the user's own cache.
jax.config.update("jax_compilation_cache_dir", "")


@pytest.fixture(scope="session", autouse=True)
def the_same_examples_in_any_order():
    """Hypothesis also draws the constants of each module that earlier tests have imported.

    A seeded test would then fail in the whole suite, and pass alone. No setting turns this off.
    """
    with pytest.MonkeyPatch.context() as patch:
        if settings.default.derandomize:
            patch.setattr(providers, "_get_local_constants", lambda: providers._local_constants)
        yield


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Tests and the commands that they start compile the same few programs, so share them."""
    base = tmp_path_factory.getbasetemp()
    folder = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled")
    jax.config.update("jax_compilation_cache_dir", folder)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


@pytest.fixture
def rwo(capsys, monkeypatch, tmp_path):
    """Run a command in this process, in an empty folder, and return a `CompletedProcess`."""
    from rwojax.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rwo", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main()
        return subprocess.CompletedProcess(arguments, exit_.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def python():
    """Run a script in a new interpreter, and return what it printed."""

    def run(script, **environment):
        command = [sys.executable, "-c", script]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def lowered_elsewhere(monkeypatch):
    """A block in which each program that JAX lowers is also lowered for a GPU and for a TPU.

    That needs neither, and fails on an operation that one of them lacks. It yields their names.
    """
    from jax._src.interpreters import mlir

    lower = mlir.lower_jaxpr_to_module

    @contextlib.contextmanager
    def block():
        names = []

        def lower_for_all(name, jaxpr, **options):
            for platform in ("cuda", "tpu"):
                lower(name, jaxpr, **options | {"platforms": (platform,), "backend": None})
            names.append(name)
            return lower(name, jaxpr, **options)

        with monkeypatch.context() as patch:
            patch.setattr(mlir, "lower_jaxpr_to_module", lower_for_all)
            yield names

    return block
