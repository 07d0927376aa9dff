"""The fork server's own side: `python -m tritonlab.sandbox.server DESCRIPTOR [--sandbox COURSE...]`."""

import json
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path

from tritonlab.checking import worker
from tritonlab.sandbox import bubblewrap, keeper, linux
from tritonlab.sandbox.client import LARGEST_REQUEST
from tritonlab.sandbox.limits import Limits


def _fork(control: socket.socket, descriptors: list[int], limits: Limits, place: Path | list[str]) -> int:
    if (pid := os.fork()) == 0:
        control.close()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        connection, judge = (socket.socket(fileno=descriptor) for descriptor in descriptors)
        keeper.keep(worker.serve, connection, judge, limits, place)
    for descriptor in descriptors:
        os.close(descriptor)
    return pid


def _serve(control: socket.socket, sandbox: list[str] | None) -> None:
    worker.prepare()
    linux.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    places: dict[int, Path | list[str]] = {}

    def end(pid: int) -> None:
        place = places.pop(pid, None)
        keeper.kill_descendants(spared=frozenset(places))
        if isinstance(place, Path):
            keeper.remove(place)

    try:
        while (received := socket.recv_fds(control, LARGEST_REQUEST, 2))[0]:
            request = json.loads(received[0])
            if "end" in request:
                end(pid := request["end"])
            else:
                worker.prepare_for(request["needs"])
                place = sandbox or Path(tempfile.mkdtemp(prefix="tritonlab-"))
                pid = _fork(control, received[1], Limits(**request["limits"]), place)
                places[pid] = place
            control.send(b"%d" % pid)
    finally:
        for pid in list(places):
            end(pid)
        if sys.exception() is None or isinstance(sys.exception(), SystemExit):
            os._exit(0)  # Shutting torch down in good order takes a second.


if __name__ == "__main__":
    _serve(
        socket.socket(fileno=int(sys.argv[1])),
        bubblewrap.command(map(Path, sys.argv[3:])) if sys.argv[2:] else None,
    )
