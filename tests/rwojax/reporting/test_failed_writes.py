"""A limit on the size of a file stands in for a full disk."""

import contextlib
import os
import resource
import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import pytest

import rwojax
from rwojax.reporting.plots import save_learning_curve
from rwojax.reporting.video import video_writer
from rwojax.runs.metrics_log import MetricsLog

RWO = [sys.executable, "-m", "rwojax.cli"]


@contextlib.contextmanager
def full_disk(name, room=1000):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=rf"^Cannot write \S*{name}\S*: File too large\.$"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def film(path, frames):
    with video_writer(path, 25) as append:
        for frame in np.random.default_rng(0).integers(256, size=(frames, 33, 48, 3), dtype="u1"):
            append(frame)


@pytest.mark.parametrize("suffix", ["mp4", "gif"])
@pytest.mark.parametrize("frames", [3, 600])  # ffmpeg fails as it closes the file, or midway
def test_half_a_video_is_an_error_and_is_not_kept(tmp_path, suffix, frames):
    with full_disk(f"film.{suffix}"):
        film(tmp_path / f"film.{suffix}", frames)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:os.fork")  # of the reader
@pytest.mark.parametrize("suffix", ["mp4", "gif"])
def test_a_video_may_have_any_name(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a:b.zip").mkdir()
    path = tmp_path / f"a:b.zip/[é] %d.{suffix}"
    film(path.relative_to(tmp_path), 5)
    frames = imageio_ffmpeg.read_frames(str(path.rename(f"plain.{suffix}")))
    assert next(frames)["size"] == (48, 34) and len(list(frames)) == 5


def test_nor_is_half_a_curve_or_half_an_export(tmp_path):
    path, rows = tmp_path / "curve.png", [{"step": 1, "train_return": 1.0}]
    save_learning_curve(rows, "before", path)
    before = path.read_bytes()
    with full_disk("curve.png"):
        save_learning_curve(rows, "after", path)
    with full_disk("copy.npz"):
        rwojax.export("pointmass", tmp_path / "copy.npz")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_a_failure_of_the_tensorboard_log_is_not_lost_in_a_thread(tmp_path):
    with contextlib.closing(MetricsLog(tmp_path, 0)) as log, full_disk("tfevents", room=200):
        log.append(1, dict.fromkeys("abcdefgh", 0.0))


def test_a_closed_stream_changes_no_exit_code_and_no_other_stream():
    theirs, ours = os.pipe()
    os.close(theirs)
    refused = [*RWO, "export", "nothing", "--out", "nothing.txt"]
    assert subprocess.run(refused, stderr=ours).returncode == 2
    os.close(ours)
    done = subprocess.run(["sh", "-c", '"$@" 2>&-', "sh", *refused], capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")
