"""Helpers that start commands in processes of their own, and watch them."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from sweeps import write_spec

LABELGAP = Path(sys.executable).with_name("labelgap")


def start(*command, cwd, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background jobs ignore Ctrl-C, and would pass that on.
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    words, settings = list(map(str, command)), os.environ | environment
    return subprocess.Popen(words, cwd=cwd, env=settings, text=True, preexec_fn=hear, **pipes)


def watch(process, until=lambda: False):
    """Return the processes that this one starts, and every address that they listen on or call."""
    family, addresses, deadline = set(), set(), time.monotonic() + 200
    while process.poll() is None and not until():
        assert time.monotonic() < deadline
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            family |= {root, *root.children(recursive=True)}
        for member in family:
            with suppress(psutil.Error):
                for socket in member.net_connections():
                    if socket.status != psutil.CONN_CLOSE:
                        addresses |= {end.ip for end in (socket.laddr, socket.raddr) if end}
        time.sleep(0.3)
    return family, addresses


def alive(family):
    return [each for each in family if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def prepare(folder, text):
    folder.mkdir(exist_ok=True)
    # The name of one of the script's own siblings, which must not hide it.
    shutil.copy(Path(__file__).with_name("odd_learners.py"), folder / "methods.py")
    return write_spec(folder, text)
