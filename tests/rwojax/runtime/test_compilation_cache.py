import os
from pathlib import Path

import jax
import pytest
from jax._src.compilation_cache import decompress_executable

from rwojax.runtime.compilation_cache import keep_compiled_programs, trim
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer

FOLDER = "jax_compilation_cache_dir"


@pytest.fixture
def chosen_folder(monkeypatch, tmp_path):
    """The folder that JAX would be told to use, given its settings."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "home")

    def choose(folder=None, enabled=True):
        settings = {FOLDER: folder, "jax_enable_compilation_cache": enabled}
        config = type("Config", (), {"values": settings, "update": settings.__setitem__})
        monkeypatch.setattr(
            "rwojax.runtime.compilation_cache.jax", type("Jax", (), {"config": config})
        )
        keep_compiled_programs()
        return settings[FOLDER]

    return choose


def test_the_default_cache_yields_to_jax_s_own_settings(chosen_folder, tmp_path):
    assert chosen_folder("mine") == "mine" and chosen_folder(enabled=False) is None
    assert not list(tmp_path.iterdir())
    assert chosen_folder() == str(tmp_path / "home/compiled")


def test_a_cache_that_cannot_be_made_is_done_without(chosen_folder, tmp_path):
    (tmp_path / "home").touch()
    assert chosen_folder() is None


def test_trimming_keeps_the_programs_that_were_used_last(tmp_path):
    for used, name in enumerate(["notes.txt", "b-cache", "c-cache", "a-cache"]):
        (tmp_path / name).write_bytes(10 * b".")
        os.utime(tmp_path / name, (used, 0))
    (tmp_path / "empty-cache").touch()
    trim(tmp_path, 25)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache", "notes.txt"]


def test_another_seed_rate_or_length_gives_the_same_programs():
    def programs(**settings):
        trainer = Trainer(
            config_for({"task": "pointmass-1d", "recipe": "ppo", "envs": 32, **settings})
        )
        start = trainer._init.lower(trainer._env_params, trainer._seed)
        return start.as_text(), trainer.lower().as_text()

    assert programs() == programs(seed=1, learning_rate=1e-4, dither=0.2, steps=1e4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kept", [0, 100])
def test_an_entry_that_is_cut_short_is_compiled_and_stored_again(kept):
    def compile_anew():
        def cut_short(x):
            return x + kept

        cut_short.__name__ += f"_at_{kept}"
        assert jax.jit(cut_short)(1) == 1 + kept

    keep_compiled_programs()
    compile_anew()
    (entry,) = Path(jax.config.values[FOLDER]).glob(f"jit_cut_short_at_{kept}-*-cache")
    os.truncate(entry, kept)
    compile_anew()
    assert decompress_executable(entry.read_bytes())
