"""Exits with status 1 while the model has this finding, 0 once it does not, and 2 if that cannot be told.

This folder holds none of your images or texts. So the command in command.json has Jostle make the mutant
again from your data, or, for a mutant that no steps describe, runs the script in the run's own folder.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

NOTHING_JUDGED = 2

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    try:
        program, *words = map(os.path.expanduser, json.loads((here / "command.json").read_bytes()))
        program = sys.executable if program == "python" else shutil.which(program) or "jostle"
        status = subprocess.run([program, *words], cwd=here).returncode
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr)
        status = NOTHING_JUDGED
    sys.exit(status if status in (0, 1) else NOTHING_JUDGED)
