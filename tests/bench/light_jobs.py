"""Jobs for real worker processes, with few imports for a fast start-up."""

import os
import signal
import subprocess
import sys
import time

from fsmeta.execution.job import request_input, start_step


def simulate_failure(mode):
    start_step("before")
    print("printing must not disturb the pipe")
    yield "partial"
    start_step(mode)
    if mode == "hang":
        sum(range(10**15))  # Holds the GIL, as compiled code may.
    elif mode == "exit":
        os._exit(3)
    elif mode == "kill":
        os.kill(os.getpid(), signal.SIGTERM)
    elif mode == "memory":
        allocation = b"x" * 300_000_000
        time.sleep(len(allocation))
    elif mode == "raise":
        raise KeyError("gone")
    yield "complete"


def allocate_in_children(byte_count):
    code = f"import time; input(); data = b'x' * {byte_count}; time.sleep(30)"
    children = [subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) for _ in range(3)]
    yield [child.pid for child in children]
    start_step("allocate")  # Flushes the output before the children allocate.
    for child in children:
        os.write(child.stdin.fileno(), b"\n")
    time.sleep(30)


def fork_with_shared_memory(byte_count):
    allocation = b"x" * byte_count
    for _ in range(3):
        if os.fork() == 0:
            time.sleep(1.5)
            os._exit(0)
    for _ in range(3):
        os.wait()
    yield len(allocation)


def sleep_outside_steps(seconds):
    time.sleep(seconds)
    yield request_input()


def invert_number(number):
    return 1 / number, os.environ["OMP_NUM_THREADS"]
