"""The few system calls that Python 3.11 does not wrap."""

import ctypes
import errno
import os
import platform
from collections.abc import Iterable
from pathlib import Path

READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC, BIND = 1, 2, 4, 8, 4096
_REMOUNT = 32
_DEATH_SIGNAL, _DROP_FROM_BOUNDS, _SUBREAPER, _NO_NEW_PRIVILEGES = 1, 24, 36, 38
_CAPABILITIES_VERSION = 0x20080522
_KEYCTL = {"x86_64": 250, "aarch64": 219}
_JOIN_SESSION_KEYRING = 1
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000


def _call(name: str, *args: object) -> None:
    wide = [ctypes.c_ulong(arg) if isinstance(arg, int) else arg for arg in args]
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*wide) < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def join_namespace(descriptor: int) -> None:
    _call("setns", descriptor, 0)


def remount(path: str, flags: int, options: str = "") -> None:
    _call("mount", None, os.fsencode(path), None, _REMOUNT | flags, options.encode() or None)


def adopt_orphans() -> None:
    """Keeps a descendant that detaches itself among this process's descendants."""
    _call("prctl", _SUBREAPER, 1, 0, 0, 0)


def signal_when_parent_dies(number: int) -> None:
    _call("prctl", _DEATH_SIGNAL, number, 0, 0, 0)


def leave_session_keyring() -> None:
    if number := _KEYCTL.get(platform.machine()):
        _call("syscall", number, _JOIN_SESSION_KEYRING, None)


def refuse_calls(names: Iterable[str]) -> None:
    """For this process and all that it starts. No program can then raise their privileges, either."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    numbers = [seccomp.seccomp_syscall_resolve_name(name.encode()) for name in names]
    results = [seccomp.seccomp_rule_add(rules, _FAIL_WITH | errno.EPERM, number, 0) for number in numbers]
    if error := -min(*results, seccomp.seccomp_load(rules)):
        raise OSError(error, f"seccomp: {os.strerror(error)}")


def drop_privileges() -> None:
    """For good: running another program does not bring them back."""
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        _call("prctl", _DROP_FROM_BOUNDS, capability, 0, 0, 0)
    _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)())
