"""How a worker's use of the machine is measured from outside."""

import os
import subprocess
import sys

import psutil

from tritonlab.sandbox import limits

BUSY_THREAD = """
import threading
def spin():
    print(flush=True)
    while True: pass
threading.Thread(target=spin).start()
"""


def test_a_process_is_not_idle_while_any_of_its_threads_can_run():
    with subprocess.Popen([sys.executable, "-c", BUSY_THREAD], stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            process = psutil.Process(busy.pid)
            while process.status() != psutil.STATUS_SLEEPING:
                pass
            assert any(limits._is_runnable(process) for _ in range(100))
        finally:
            busy.kill()


def test_a_child_that_has_ended_does_not_keep_its_parent_from_being_idle():
    with subprocess.Popen(["true"]) as ended:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        assert not limits._is_runnable(psutil.Process(ended.pid))
