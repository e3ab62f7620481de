"""Runs a program with its output in a file, and prints its time and its peak memory.

A child's peak is never below its parent's, so this is a process of its own, and a small one.
"""

import json
import resource
import subprocess
import sys
import time

output, *command = sys.argv[1:]
with open(output, "wb") as out:
    started = time.perf_counter()
    status = subprocess.run(command, stdout=out).returncode
    seconds = time.perf_counter() - started
if status != 0:
    sys.exit(f"Its status was {status}.")
unit = 2**20 if sys.platform == "darwin" else 2**10
peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // unit
print(json.dumps({"seconds": seconds, "peak_mib": peak_mib}))
