"""What the tools that measure the search share."""

import json
import subprocess
import sys
from typing import Any


def report_of(*command: object) -> Any:
    """The JSON report of a command of towtank's, whether it passes or fails. Any other end is that of the tool."""
    try:
        done = subprocess.run([*map(str, command), "--format", "json"], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        sys.exit(f"there is no {command[0]}: run `cargo build --release`, or give --binary")
    return json.loads(done.stdout) if done.returncode in (0, 1) else sys.exit(done.stderr)
