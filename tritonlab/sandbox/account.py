"""Confines a worker by running it as another user, for a grader that is root where bubblewrap cannot work.

Workers share the account, so only one may run at a time.
"""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tritonlab.sandbox import linux

#: Where anyone may write.
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue", "/run/lock")
#: The network, and what the kernel would keep for a later worker to read.
_REFUSED_CALLS = (
    "socket",
    "io_uring_setup",
    "shmget",
    "semget",
    "msgget",
    "add_key",
    "request_key",
    "keyctl",
)


@dataclass(frozen=True)
class Account:
    name: str
    #: Folders that must be closed to it.
    secrets: tuple[Path, ...]

    def clear_away(self) -> None:
        """Deletes its files, in which one worker could pass hidden inputs on to the next."""
        folders = filter(os.path.isdir, _SHARED_FOLDERS)
        owned = ["-user", self.name, "-prune", "-exec", "rm", "-rf", "{}", "+"]
        subprocess.run(["find", *folders, *owned], capture_output=True)

    def become(self, scratch: Path) -> None:
        user = pwd.getpwnam(self.name)
        os.chown(scratch, user.pw_uid, user.pw_gid)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        linux.refuse_calls(_REFUSED_CALLS)
        for folder in self.secrets:
            if os.access(folder, os.X_OK):
                raise PermissionError(f"the account {self.name} could read {folder}")
