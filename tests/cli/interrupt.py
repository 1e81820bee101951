"""interrupt.py SIGNAL alone|group READY COMMAND...: fails unless the command ends by that signal."""

import os
import signal
import subprocess
import sys
import time

number = signal.Signals["SIG" + sys.argv[1]]
signal.signal(number, signal.SIG_DFL)
command = subprocess.Popen(sys.argv[4:], start_new_session=True)
while command.poll() is None and subprocess.run(sys.argv[3], shell=True, capture_output=True).returncode:
    time.sleep(0.02)
(os.killpg if sys.argv[2] == "group" else os.kill)(command.pid, number)
if command.wait(timeout=60) != -number:
    sys.exit(f"it ended with {command.returncode}")
