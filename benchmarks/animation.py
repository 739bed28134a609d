"""Make the README's animation: the shipped `car` in Box2D, in 3D and in a building.

python benchmarks/animation.py docs/transfer.webp
"""

import argparse
import contextlib
from pathlib import Path

import gymnasium as gym
from PIL import Image, ImageDraw, ImageFont, ImageOps

import rwojax

PANELS = {"Box2DCar-v0": "2D: Box2D", "Car3D-v0": "3D racing", "Stretch-v0": "Stretch robot"}
SIDE = 256
FIRST_STEP, STRIDE, FRAMES = 60, 4, 90


def film(env_id: str, label: str, seed: int) -> list[Image.Image]:
    agent, frames = rwojax.load_policy("car").agent(seed), []
    env = gym.make(f"rwojax_bridges:{env_id}", observe="state", render_mode="rgb_array")
    with contextlib.closing(env):
        env.reset(seed=seed)
        action = agent.reset()
        for step in range(FIRST_STEP + STRIDE * FRAMES):
            _, reward, terminated, _, _ = env.step(action)
            if terminated:
                raise SystemExit(f"The episode in {env_id} ended early, at step {step}.")
            action = agent.step(reward)
            if step >= FIRST_STEP and step % STRIDE == 0:
                frame = Image.new("RGB", (SIDE, SIDE + 24), "black")
                frame.paste(ImageOps.fit(Image.fromarray(env.render()), (SIDE, SIDE)))  # type: ignore[arg-type]
                font = ImageFont.load_default(15)
                ImageDraw.Draw(frame).text((SIDE / 2, SIDE + 12), label, font=font, anchor="mm")
                frames.append(frame)
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    strips = []
    for panels in zip(*(film(*panel, arguments.seed) for panel in PANELS.items()), strict=True):
        strips.append(Image.new("RGB", (len(panels) * (SIDE + 4) - 4, panels[0].height)))
        for index, panel in enumerate(panels):
            strips[-1].paste(panel, (index * (SIDE + 4), 0))
    strips[0].save(
        arguments.out, save_all=True, append_images=strips[1:], duration=20 * STRIDE, loop=0
    )


if __name__ == "__main__":
    main()
