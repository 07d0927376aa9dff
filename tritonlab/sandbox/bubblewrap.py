"""A sandbox for one worker.

Bubblewrap builds it around an idle `cat`, and a process that has already imported torch then joins its
namespaces. So every worker gets a new sandbox, and none pays for the import.
"""

import contextlib
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tritonlab.sandbox import linux
from tritonlab.sandbox.environment import clean_environment
from tritonlab.sandbox.mounts import gpu_devices, mount_arguments

_ALLOW = (
    "On Ubuntu 24.04, AppArmor must allow it: `sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`."
)
INSTALL = f"Install it (Debian or Ubuntu: `apt install bubblewrap`). {_ALLOW}"
SCRATCH = "/tmp"
_WRITABLE = (SCRATCH, "/dev/shm")
_NAMESPACES = ("user", "pid", "net", "ipc", "uts", "mnt")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_PROBE_SECONDS = 30


class SandboxError(Exception):
    pass


def command(courses: Iterable[Path]) -> list[str]:
    devices = [word for path in gpu_devices() for word in ("--dev-bind", str(path), str(path))]
    # CUDA names its threads by writing to /proc.
    kernel = ["--ro-bind", "/proc/sys", "/proc/sys"] if devices else ["--remount-ro", "/proc"]
    return [
        shutil.which("bwrap") or "bwrap",
        # With any other id, bubblewrap nests a second user namespace, from which the rest cannot be joined.
        "--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL", "--new-session",
        "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--hostname", "worker",
        "--proc", "/proc", *kernel, "--dev", "/dev",
        *(word for path in _WRITABLE for word in ("--tmpfs", path)),
        *devices, *mount_arguments(courses),
        "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/",
    ]  # fmt: skip


class Sandbox:
    """It lasts until `close`, or until the process that made it ends."""

    def __init__(self, command: list[str], *, dies_with_thread: bool = True) -> None:
        self._line, theirs = socket.socketpair()
        readable, writable = os.pipe()
        options = ["--info-fd", str(writable), *["--die-with-parent"] * dies_with_thread]
        with open(readable) as info:
            with theirs, open(writable, "wb"):
                self._process = subprocess.Popen(
                    [*command, *options, "cat"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=theirs.fileno(),
                    pass_fds=[writable],
                    env={"PATH": os.defpath},
                    start_new_session=True,
                )
            # The echo proves that the sandbox is complete. Anything else is bubblewrap's complaint.
            with contextlib.suppress(OSError):
                self._line.sendall(b"\0")
            said = b""
            with contextlib.suppress(OSError):
                while said != b"\0" and (more := self._line.recv(4096)):
                    said += more
            if said != b"\0":
                self.close()
                raise SandboxError(said.decode(errors="replace").strip() or "bwrap ended without a word")
            self._proc = Path("/proc", str(json.load(info)["child-pid"]))

    def from_outside(self, path: str | Path) -> Path:
        return self._proc / "root" / Path(path).relative_to("/")

    def usage(self) -> tuple[int, int]:
        """The bytes and the files that have been written."""
        disks = [os.statvfs(self.from_outside(path)) for path in _WRITABLE]
        return (
            sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in disks),
            sum(disk.f_files - disk.f_ffree for disk in disks),
        )

    def fork(self, most_bytes: int, most_files: int) -> int:
        """Like `os.fork`, with the child inside and stripped of privileges. Call it once in a process."""
        spaces = {name: os.open(self._proc / "ns" / name, os.O_RDONLY) for name in _NAMESPACES}
        try:
            linux.join_namespace(spaces["user"])
            with contextlib.suppress(OSError):
                # This is now the sandbox's own setting. In a nested namespace a worker could mount more space.
                Path("/proc/sys/user/max_user_namespaces").write_text("0")
            linux.join_namespace(spaces["pid"])
            if child := os.fork():
                return child
            for name in _NAMESPACES[2:]:
                linux.join_namespace(spaces[name])
        finally:
            for descriptor in spaces.values():
                os.close(descriptor)
        self._line.close()
        for path in _WRITABLE:
            # Mount points are files too, and a limit below what is already there would be refused.
            disk = os.statvfs(path)
            files = most_files + disk.f_files - disk.f_ffree
            linux.remount(path, linux.NO_SUID | linux.NO_DEVICES, f"size={most_bytes},nr_inodes={files}")
        # These are the machine's own, and whoever owns a device may change its permissions.
        for device in [*(f"/dev/{name}" for name in _DEVICES), *map(str, gpu_devices())]:
            kept = os.statvfs(device).f_flag & (linux.NO_SUID | linux.NO_DEVICES | linux.NO_EXEC)
            linux.remount(device, linux.BIND | linux.READ_ONLY | kept)
        with contextlib.suppress(OSError):  # A kernel may have no keyrings.
            linux.leave_session_keyring()
        linux.drop_privileges()
        return 0

    def close(self) -> None:
        self._line.close()
        self._process.kill()
        self._process.wait()


def why_unusable() -> str:
    """Empty if a process can be sandboxed here, which is found out by doing it."""
    program = shutil.which("bwrap")
    return _probe(program) if program else f"Bubblewrap is not installed. {INSTALL}"


@functools.cache
def _probe(program: str) -> str:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
        )
        if done.returncode == 0:
            return ""
        reason = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = str(error)
    return (
        f"Bubblewrap is installed, but does not work here ({reason.rstrip('.')}). "
        f"It needs user namespaces, which containers and some systems forbid. {_ALLOW}"
    )


def _try_it() -> int:
    sandbox = Sandbox(command([]))
    os.stat(sandbox.from_outside(Path(sys.executable).resolve()))
    if (child := sandbox.fork(1 << 20, 100)) == 0:
        Path(SCRATCH, "probe").touch()
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    try:
        sys.exit(_try_it())
    except (SandboxError, OSError) as error:
        sys.exit(str(error))
