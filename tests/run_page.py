"""Run a page's examples in the current folder, block by block, with the installed package.

python tests/run_page.py PAGE.md [OPTIONS]   # the options are added to `rwo train`, to shorten it

A block that begins with a file's name in a comment is written to that file.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

page, options, names = Path(sys.argv[1]).read_text(encoding="utf-8"), sys.argv[2:], {}
for language, code in re.findall(r"^```(python|sh|csv)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
    if named := re.match(r"# ([\w-]+\.(py|csv))", code):
        with Path(named[1]).open("a", encoding="utf-8") as file:
            file.write(code)
    elif language == "python":
        exec(code, names)
    else:
        for line in code.replace("\\\n", "").splitlines():
            command = shlex.split(line, comments=True)
            subprocess.run(command + options * (command[:2] == ["rwo", "train"]), check=True)
