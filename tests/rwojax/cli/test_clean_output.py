"""Only a command's result is on stdout, whatever a simulator prints."""


def test_train_prints_only_its_folder(rwo, monkeypatch):
    monkeypatch.setattr("rwojax.runs.lifecycle.execute", lambda *_, **__: print("Hello") or "run")
    done = rwo("train", "pointmass")
    assert (done.stdout, done.stderr) == ("run\n", "Hello\n")


def test_what_native_code_has_buffered_does_not_follow_the_result(python):
    script = """
import ctypes
from rwojax.cli.output import stdout_kept_clean
with stdout_kept_clean():
    ctypes.CDLL(None).puts(b"Hello")
print("result")
"""
    assert python(script, PYTHONUNBUFFERED="") == "result"
