import sys

from envs_jax.imports import deferred


def test_a_deferred_module_is_imported_only_when_it_is_used(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    with deferred("slow_module"):
        import slow_module
    assert "slow_module" not in sys.modules
    assert slow_module.answer == 42 and sys.modules.pop("slow_module") is not slow_module


def test_making_an_environment_does_not_import_what_only_gymnaxs_pong_draws_with(python):
    script = """import sys, envs_jax
envs_jax.make("rwo/Pointmass-v0")
print("seaborn" in sys.modules)"""
    assert python(script) == "False"
