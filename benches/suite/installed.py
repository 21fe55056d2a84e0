"""Checks that an installed binary runs the demo, with a built-in theme, away from the source tree."""

import os
import sys

from .terminal import Terminal

binary, folder = sys.argv[1:]
os.chdir(folder)
with Terminal([binary, "demo", "--theme", "light"], {"HOME": folder, "TMPDIR": folder}) as terminal:
    terminal.until(b"billing")
print("the installed binary runs the demo")
