"""Runs several programs side by side, one step at a time and always in the same order."""

import threading
from collections import deque
from collections.abc import Callable


class Turns:
    """Only the thread at the head of the queue moves. It goes to the back when it calls `pass_on`."""

    def __init__(self) -> None:
        self._queue: deque[threading.Semaphore] = deque()
        self._errors: list[BaseException] = []

    def run(self, work: Callable[[], None], count: int) -> None:
        """Calls `work` in `count` threads, and raises the first error that any of them meets."""

        def take_part(gate: threading.Semaphore) -> None:
            try:
                self._wait(gate)
                work()
            except BaseException as error:
                self._errors.append(error)
            self._queue.popleft()
            if self._queue:
                self._queue[0].release()

        self._queue.extend(threading.Semaphore(0) for _ in range(count))
        threads = [threading.Thread(target=take_part, args=(gate,), daemon=True) for gate in self._queue]
        try:
            for thread in threads:
                thread.start()
            self._queue[0].release()
            for thread in threads:
                thread.join()
        except KeyboardInterrupt as interrupt:
            self._errors.insert(0, interrupt)
        if self._errors:
            raise self._errors[0]

    def pass_on(self) -> None:
        gate = self._queue[0]
        self._queue.rotate(-1)
        self._queue[0].release()
        self._wait(gate)

    def _wait(self, gate: threading.Semaphore) -> None:
        gate.acquire()
        if self._errors:
            raise SystemExit
