"""Runs a command, and writes what it cost to a file.

    site_launch.py FILE UID SECONDS COMMAND...

A child's peak memory starts at its parent's, so this is a small process of its own.
"""

import os
import signal
import sys
import time

report, uid, seconds, *command = sys.argv[1:]
os.get_exec_path()  # as execvp does: it imports a module that the other user may not reach
began = time.monotonic()
pid = os.fork()
if not pid:
    if int(uid) != os.getuid():
        os.setgroups([])
        os.setgid(int(uid))
        os.setuid(int(uid))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.alarm(int(seconds))
    os.execvp(command[0], command)
_, status, usage = os.wait4(pid, 0)
with open(report, "w") as file:
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - began
    print(os.waitstatus_to_exitcode(status), cpu, wall, usage.ru_maxrss * 1024, file=file)
