"""Run docs/your-own-task.md in the current folder, block by block, with the installed package.

python tests/run_tutorial.py [OPTIONS]   # which are added to `rwo train`, to shorten it
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

page = (Path(__file__).parents[1] / "docs/your-own-task.md").read_text(encoding="utf-8")
for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
    if module := re.match(r"# (\w+\.py)", code):
        with Path(module[1]).open("a", encoding="utf-8") as file:
            file.write(code)
    elif language == "python":
        subprocess.run([sys.executable, "-c", code], check=True)
    else:
        for command in map(shlex.split, code.splitlines()):
            subprocess.run(command + sys.argv[1:] * (command[1] == "train"), check=True)
