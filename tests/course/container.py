"""A throw-away machine with accounts of its own, in which root has only the powers that Docker gives it."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tritonlab.sandbox import bubblewrap

_DOCKERS = "CHOWN DAC_OVERRIDE FSETID FOWNER SETGID SETUID SETFCAP SETPCAP KILL AUDIT_WRITE"
#: This environment is seen at /venv, whoever may read the folders above it here.
LIBRARIES = str("/venv" / Path(sysconfig.get_path("purelib")).relative_to(sys.prefix))

needs_root = pytest.mark.skipif(
    os.geteuid() != 0 or bool(bubblewrap.why_unusable()), reason="other accounts take root and bubblewrap"
)


class Container:
    """`folder` is its root. The system and Python are this machine's, read-only, and it has no network."""

    def __init__(self, folder, shared=None):
        self.folder, self.shared = folder, shared or {}
        for name in ("etc", "root", "tmp", "var/tmp", "var/log", "usr"):
            (folder / name).mkdir(parents=True)
        for name in ("tmp", "var/tmp"):
            (folder / name).chmod(0o1777)
        folder.chmod(0o755)
        (folder / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        (folder / "etc/group").write_text("root:x:0:\nusers:x:100:\n")
        for name in ("ld.so.cache", "login.defs"):
            shutil.copy(Path("/etc", name), folder / "etc")

    def __truediv__(self, path):
        return self.folder / path.lstrip("/")

    def run(self, script, *, user="root", **variables):
        """Returns the exit status and all that was printed."""
        system = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", sys.base_prefix]
        seen = {path: path for path in system} | {"/venv": sys.prefix} | self.shared
        arguments = ["bwrap", "--bind", self.folder, "/", "--proc", "/proc", "--dev", "/dev", "--unshare-pid"]
        arguments += ["--perms", "1777", "--tmpfs", "/dev/shm", "--cap-drop", "ALL", "--unshare-net"]
        arguments += [word for name in _DOCKERS.split() for word in ("--cap-add", f"CAP_{name}")]
        for inside, outside in seen.items():
            (self / inside).parent.mkdir(parents=True, exist_ok=True)
            arguments += ["--ro-bind-try", outside, inside]
        if user != "root":
            arguments += ["setpriv", "--reuid", user, "--regid", "users", "--clear-groups", "--inh-caps=-all"]
        environment = {
            "PATH": f"/stand-ins:{sys.base_prefix}/bin:/usr/sbin:/usr/bin",
            "HOME": "/root" if user == "root" else f"/home/{user}",
            "PYTHONPATH": LIBRARIES,
            **variables,
        }
        done = subprocess.run(
            [*arguments, "bash", "-ec", f"cd; {script}"], env=environment, text=True, timeout=600,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        return done.returncode, done.stdout

    def must(self, script, **options):
        status, printed = self.run(script, **options)
        assert status == 0, printed
        return printed
