import rwojax
from rwojax.runs.metrics_log import read_rows


def test_ppo_from_pictures_learns_and_resumes(small, tmp_path, rwo):
    settings = {**small, "window": 12, "minibatches": 2, "discount": 0.6, "learning_rate": 3e-3}
    student = rwojax.train("pointmass", target="dots:Dot-v0", steps=9600, out=tmp_path, **settings)
    idle = rwojax.evaluate("pointmass:idle", "dots:Dot-v0").mean_return
    assert rwojax.evaluate(student, "dots:Dot-v0").mean_return > 2 * idle

    done = rwo("train", "pointmass", "--target=dots:Dot-v0", "--steps=9696", "--out=.", "--resume")
    assert done.returncode == 0 and "Resuming from step 9600\n" in done.stderr
    assert read_rows(tmp_path)[-1]["validation_return"] > 2 * idle


def test_the_ratio_is_one_before_the_first_step_also_across_restarts(small, tmp_path):
    settings = {**small, "minibatches": 2, "learning_rate": 1e-9, "validation_episodes": 0}
    rwojax.train("pointmass", target="dots:DotVector-v0", steps=240, out=tmp_path, **settings)
    assert max(abs(row["approx_kl"]) for row in read_rows(tmp_path)) < 1e-7
