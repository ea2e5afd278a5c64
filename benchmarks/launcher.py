"""Run a command, then write its CPU seconds, wall seconds and peak kilobytes to a file.

A child's peak memory starts from its parent's, so the parent must be this small process.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - start
    with open(report, "w") as file:  # noqa: PTH123 (pathlib would add to the memory)
        print(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
