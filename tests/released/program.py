"""A user's program, which uses the names that the released docs show.

A change to it needs its upgrade step in CHANGELOG.md.

To run it alone, in an empty folder, put `tests/fixtures/release-79f34cb` on the Python path.
"""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import jax
import numpy as np
import toy
from gymnasium.envs.registration import load_env_creator

import envs_jax
import rwojax
from envs_jax.car.track_file import load_track
from envs_jax.render import draw

FAULTS = dict(reward_noise=0.01, reward_quantum=0.01, reward_delay=1, reward_dropout=0.1)
MOTOR = dict(motor_scale=1.1, motor_spread=0.1)
MASS = dict(MOTOR, mass_scale=1.1, mass_spread=0.1)
DRIVING = dict(MASS, grip_scale=1.1, grip_spread=0.1, lap=True, pace=25, mirror=True)
TRACK = dict(track="track.csv", track_scale=0.4)
TINY = dict(envs=4, window=4, encoder_size=2, memory_size=2, hidden_size=2, learning_rate=0.01)
TINY |= dict(seed=0, checkpoint_seconds=3600, progress=False)
PPO = dict(epochs=1, minibatches=1, discount=0.99, gae_lambda=0.95, clip_range=0.2)
PPO |= dict(value_weight=3, entropy_weight=0, learned_noise=0, privileged_critic=True)
PPO |= dict(dither=0.3, dither_final=0.1, validation_episodes=0)
PICTURES, VECTORS = "toy:SpotPicture-v0", "toy:SpotVector-v0"


def refusal(error, function, *arguments, **keywords):
    """The message of the `error` that the call must raise."""
    try:
        function(*arguments, **keywords)
    except error as raised:
        return str(raised)
    raise AssertionError(f"There was no {error.__name__}.")


def write_track():
    Path("track.csv").write_text("x,y\n0,0\n60,0\n120,25\n160,75\n")


def jax_environments(rwo):
    envs_jax.register()
    import gymnax

    key = jax.random.key(0)
    for name, settings, actions, steps in [
        ("Pointmass", {"dimensions": 6}, 6, 100),
        ("Cartpole", {}, 1, 1000),
        ("CartpoleSwingup", {}, 1, 1000),
        ("CarRacing", {}, 3, 1000),
    ]:
        env, params = gymnax.make(f"rwo/{name}-v0", **settings)
        assert params.max_steps_in_episode == steps

        def play(key, env=env, params=params):
            _, state = env.reset(key, params)
            action = env.action_space(params).sample(key)
            _, state, reward, terminated, truncated, _info = env.step(key, state, action, params)
            return action, reward, terminated, truncated, draw(state, params)

        shapes = [each.shape for each in jax.eval_shape(play, key)]
        assert shapes == [(actions,), (), (), (), (64, 64, 3)]

    env, params = envs_jax.make("rwo/Pointmass-v0", dimensions=2)
    _, states = jax.jit(jax.vmap(env.reset, (0, None)))(jax.random.split(key, 2), params)
    paint = jax.jit(jax.vmap(lambda state: draw(state, params, palette="swapped", size=8)))
    pictures = np.asarray(paint(states))
    assert pictures.shape == (2, 8, 8, 3) and pictures.dtype == np.uint8 and np.ptp(pictures)

    write_track()
    track = load_track("track.csv", scale=2.0)
    assert not track.closed and 375 < track.length < 390
    assert "missing.csv" in refusal(ValueError, load_track, "missing.csv")


def gymnasium_targets(rwo):
    write_track()
    looks, route = dict(palette="swapped", size=16), dict(route_length=3, clearance=0.3, pace=20)
    for name, settings in {
        "Car2D": DRIVING | TRACK | looks,
        "Car3D": DRIVING | TRACK | looks | {"camera": "onboard"},
        "Box2DCar": DRIVING,
        "Stretch": route | {"map": None, "size": 16, "mark_route": True},
    }.items():
        agent = rwojax.load_policy("car").agent(seed=0)
        env_id = f"rwojax_bridges:{name}-v0"
        with gymnasium.make(env_id, observe="state", render_mode=None, **settings) as env:
            env.reset(seed=0)
            state, reward, terminated, truncated, info = env.step(agent.reset())
            assert env.action_space.contains(agent.step(reward)) and not (terminated or truncated)
            assert np.array_equal(state, info["state"])
            assert info.keys() >= {"distance", "laps", "completed"}
    assert info.keys() >= {"collided", "route_metres", "route_error_metres", "pose"}

    # These are slow to start, or need Habitat-Sim, so only their settings are tried.
    scene = dict(scene="a.glb", scene_dataset="a.json", map=None, gpu=-1, timeout=5, size=16)
    pole = MASS | looks | {"swingup": True}
    for name, settings in {
        "Habitat": route | scene,
        "DMCartpole": pole,
        "Cartpole2D": pole,
    }.items():
        creator = load_env_creator(gymnasium.spec(f"{name}-v0").entry_point)
        inspect.signature(creator).bind(observe="state", render_mode=None, **settings)

    env_id, settings = "rwojax_bridges:Pointmass2D-v0", MOTOR | looks | {"dimensions": 3}
    with gymnasium.make(env_id, render_mode="rgb_array", **settings) as env:
        picture, info = env.reset(seed=0)
        assert (picture.shape, picture.dtype, info["state"].shape) == ((16, 16, 3), np.uint8, (3,))
    assert "palette" in refusal(ValueError, gymnasium.make, env_id, palette="plaid")


def agents_and_scores(rwo):
    policy = rwojax.load_policy(source="car")
    agent = policy.agent(seed=0)
    assert agent.reset().shape == agent.step(reward=0.5, executed=[0, 1, 0]).shape == (3,)
    assert "reward" in refusal(rwojax.InputError, agent.step, float("nan"))
    assert issubclass(rwojax.InputError, ValueError)
    agent, picture = rwojax.load_student(source="car-3d").agent(), np.zeros((64, 64, 3), np.uint8)
    assert agent.reset(observation=picture).shape == agent.step(observation=picture).shape == (3,)
    for load in (rwojax.load_policy, rwojax.load_student):
        assert "nothing" in refusal(rwojax.InputError, load, "nothing")

    write_track()
    settings = DRIVING | TRACK | {"palette": "swapped", "camera": "onboard"}
    result = rwojax.evaluate(policy=policy, target="car-3d", episodes=2, seed=1, **settings)
    assert (result.task, result.target, result.seed, result.episodes) == ("car", "car-3d", 1, 2)
    assert result.settings == settings and result.completed == 1
    assert result.per_episode.keys() >= {"return", "length", "distance", "laps", "completed"}
    assert np.isclose(result.mean_return, result.returns.mean())
    assert np.isclose(result.std_return, result.returns.std(ddof=1))
    assert result.to_dict()["mean_return"] == result.mean_return

    result = rwojax.evaluate("pointmass:idle", episodes=2, progress=True, **FAULTS, **MOTOR)
    assert result.target == "source" and result.completed is None and 0 < result.mean_return < 100
    assert ".txt" in refusal(rwojax.InputError, rwojax.evaluate, policy, video="film.txt")
    building = dict(map="a.yaml", scene="a.glb", scene_dataset="a.json", route_length=8, gpu=0)
    building |= dict(clearance=0.3, mark_route=True, timeout=5)
    for key, value in building.items():
        message = refusal(rwojax.InputError, rwojax.evaluate, policy, "box2d", **{key: value})
        assert f"{key!r} does not apply" in message


def training(rwo):
    Path("noisy.toml").write_text("reward_noise = 0.005\nsteps = 1e7\n")
    settings = TINY | PPO | dict(recipe="ppo", observe="reward", steps=30, episode_steps=4, sway=0)
    settings |= dict(max_grad_norm=0.5, ppo_weight=1, imitation_share=0, anneal_share=0.8)
    settings |= dict(guidance_weight=1, guidance_final=0.1, belief_weight=0, devices=1)
    settings |= dict(features=toy.features, expert=toy.expert, matmul_precision="highest")
    grid = {"learning_rate": [1e-3, 3e-3]}
    policies = rwojax.train(
        task=toy.make, out="grid", config="noisy.toml", seeds=2, sweep=grid, **settings
    )
    names = [f"learning_rate={rate},seed={seed}" for rate in (0.001, 0.003) for seed in (0, 1)]
    assert [each.path.parent for each in policies] == [Path("grid", name) for name in names]
    policy = policies[0]
    entries = {"run.json", "policy.npz", "metrics.jsonl", "tensorboard", "curve.png"}
    assert {each.name for each in policy.path.parent.iterdir()} >= entries
    assert policy.provenance.keys() >= {"command", "config", "versions", "hardware"}
    config = policy.provenance["config"]
    assert (config["reward_noise"], config["steps"]) == (0.005, 32)
    row = json.loads(policy.path.with_name("metrics.jsonl").read_text().splitlines()[-1])
    assert row.keys() >= {"step", "seconds", "steps_per_second", "reward", "train_return"}

    result = rwojax.evaluate(policy.path.parent, toy.make, episodes=2, features=toy.features)
    assert result.mean_return < 0
    copy = rwojax.export(policy=policy.path, out="copy.npz", features="toy:features")
    again = rwojax.load_policy(copy, features=toy.features)
    assert again.agent(seed=1).reset() == policy.agent(seed=1).reset()
    assert "exists" in refusal(rwojax.InputError, rwojax.export, policy, copy)

    # Each of the other settings is accepted before these two sizes are found to clash.
    rest = dict(cutoff=3, winding_share=0.2, expert_haste=1, expert_steps=0, shaping_weight=0)
    rest |= dict(MASS, **FAULTS, max_move_gradient=3, grip_scale=1.1, grip_spread=0.1, pace=25)
    message = refusal(rwojax.InputError, rwojax.train, "car", envs=3, minibatches=2, **rest)
    assert "multiple of minibatches" in message
    assert "resume" in refusal(rwojax.InputError, rwojax.train, "car", out="grid", resume=False)
    assert issubclass(rwojax.DivergedError, Exception)


def checking(rwo):
    report = rwojax.check(task=toy.make, features=toy.features, seed=1)
    topics = ["interface", "actions", "determinism", "starts", "reward", "state"]
    assert all(topic in str(report) for topic in topics)
    assert str(report).startswith("toy:make: ")


def learning_on_a_target(rwo):
    Path("small.toml").write_text("buffer_steps = 32\nbatch_windows = 4\nreplay_ratio = 1\n")
    shared = TINY | dict(workers=1, resume=False)
    fitting = shared | dict(config="small.toml", features=None, dither=0.1)
    teaching = dict(teacher_share=0.3, teacher_final=0.6, teacher_axes="all", probe_scale=1)
    teaching |= dict(steps=32, validation_episodes=1, weight_decay=0.3)
    student = rwojax.distill(
        policy="pointmass", target=PICTURES, out="student", **fitting, **teaching
    )
    baseline = rwojax.train("pointmass", target=VECTORS, steps=160, **shared, **PPO)
    assert student.path == Path("student/policy.npz") and baseline.path.parts[0] == "runs"
    for each, target in ((student, PICTURES), (baseline, VECTORS)):
        loaded = rwojax.load_student(each.path.parent)
        scores = [rwojax.evaluate(one, target, episodes=1).mean_return for one in (each, loaded)]
        assert scores[0] == scores[1] > 0

    drivers = [rwojax.load_policy("pointmass"), "pointmass-state"]
    estimating = dict(samples=64, drivers=drivers, predict="reward", held_out_share=0.2, cutoff=9)
    folder = rwojax.estimate(
        task="pointmass", target=VECTORS, out="estimators", **fitting, **estimating
    )
    assert [each.name for each in folder.glob("*.npz")] == ["reward-estimator.npz"]
    result = rwojax.evaluate("pointmass", VECTORS, episodes=1, estimator=folder)
    assert result.to_dict()["mean_reward_error"] > 0


RUN_FLAGS = "--seed 1 --out run --resume --config a.toml --set envs=4 --set window=4"
FLAGS = {
    "train": "car --recipe ppo --observe state --target pixels --steps 1e6 --seeds 2 "
    f"--sweep dither=0.1,0.2 --hosts slurm {RUN_FLAGS}",
    "eval": "car --target stretch --episodes 1 --seed 1 --lap --track a.csv --map a.yaml --scene "
    "a.glb --palette swapped --estimator run --features a:b --set pace=25 --video a.mp4 --json",
    "distill": f"car --target car-3d --features a:b --steps 1e4 {RUN_FLAGS}",
    "estimate": "cartpole --target pixels --predict state --samples 1e4 --driver a --driver b "
    f"--features a:b {RUN_FLAGS}",
    "check": "gymnax:Pendulum-v1 --features a:b --seed 1 --json",
    "export": "car --out a.onnx --features a:b",
    "reproduce": "fig-4 students --quick --out run --dry-run",
    "bench": "--config a.toml --set envs=4 --json",
    "scene": "a.yaml --out a.glb",
    "list": "",
    "doctor": "",
}


def commands(rwo):
    for command, flags in FLAGS.items():  # `--help` is answered only once all else has parsed
        assert rwo(command, *flags.split(), "--help").returncode == 0, command
        assert rwo(command, *flags.split(), "--unheard-of", "--help").returncode == 2, command

    names = "car-robust cartpole-swingup pointmass-12d trilateration source pixels box2d"
    listed = rwo("list").stdout
    assert all(name in listed for name in f"{names} dm-control car-3d stretch habitat".split())
    names = "table-1 fig-4 table-2 zero-shot fig-7 fig-8 table-3 fig-9 students ablations noise"
    assert rwo("reproduce", *names.split(), "faults", "variants", "--dry-run").returncode == 0

    assert rwo("export", "pointmass", "--out", "mine.npz").returncode == 0
    done = rwo("eval", "mine.npz", "--target", VECTORS, "--episodes", "2", "--seed", "1", "--json")
    expected = rwojax.evaluate("pointmass", VECTORS, episodes=2, seed=1)
    summary = json.loads(done.stdout)
    assert (summary["policy"], summary["returns"]) == ("mine.npz", expected.returns.tolist())
    done = rwo("train", "car", "--set", "unheard_of=1")
    assert done.returncode == 2 and "unheard_of" in done.stderr


PARTS = [
    jax_environments,
    gymnasium_targets,
    agents_and_scores,
    training,
    checking,
    learning_on_a_target,
    commands,
]


def installed_rwo(*arguments):
    command = [Path(sys.executable).with_name("rwo"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def main(rwo=installed_rwo):
    for part in PARTS:
        part(rwo)
    return [part.__name__ for part in PARTS]


if __name__ == "__main__":
    print("Passed:", *main())
