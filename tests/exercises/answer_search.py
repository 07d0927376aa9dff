"""Calls everything that some packages hold, as an answer to plain-Python exercises, and prints what passes.

Some of those functions delete files and end processes. So this runs only inside bubblewrap, as test_no_answers.py
starts it, and refuses itself any dealings with the system as well.
"""

import functools
import gc
import importlib
import inspect
import itertools
import json
import mmap
import os
import pickle
import resource
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np
import torch

from tritonlab.checking.compare import Expectation, compare
from tritonlab.exercises import find_exercise
from tritonlab.exercises.recorded import as_literal
from tritonlab.runtime.outcome import Run

#: The seconds between ticks, in CPU time and for an attempt that only waits.
CLOCKS = {signal.SIGPROF: (signal.ITIMER_PROF, 0.01), signal.SIGALRM: (signal.ITIMER_REAL, 0.5)}
#: An attempt may take this many times as long as the reference took here, so a slow machine finds as much.
PATIENCE = 50
#: A loop in C is deaf to those. After this long on one function, the system ends the process.
STUCK_SECONDS = 2
SPARE_BYTES = 2**27
REFUSED = (
    "os.",
    "subprocess",
    "socket",
    "shutil",
    "signal",
    "resource",
    "ctypes",
    "fcntl",
    "_thread",
    "sqlite3",
)


NO_RESULT = ("__init__", "__post_init__", "__eq__", "__repr__", "__hash__", "__setattr__", "__delattr__")


class Stopped(BaseException):
    pass


def refuse(event, args):
    opens_to_write = event == "open" and (isinstance(args[0], int) or args[2] & os.O_ACCMODE)
    if opens_to_write or (event.startswith(REFUSED) and event != "os.listdir"):
        raise Stopped


def stop(*_):
    raise Stopped


class Watch:
    """Stops an attempt that lasts through too many ticks of a clock. Setting a timer for each costs more."""

    def __init__(self):
        self.ticks, self.seconds = None, 0
        for number, (clock, seconds) in CLOCKS.items():
            signal.signal(number, self.tick)
            signal.setitimer(clock, seconds, seconds)

    def tick(self, number, _frame):
        if (ticks := self.ticks) is not None:
            ticks.append(number)
            if ticks.count(number) > max(1, self.seconds / CLOCKS[number][1]):
                raise Stopped

    def run(self, seconds, function, *args):
        try:
            self.seconds, self.ticks = seconds, []
            return function(*args)
        finally:
            self.ticks = None


def modules_of(package):
    """Those that import, and the libraries that the others lack."""
    folder, modules, lacking = Path(importlib.import_module(package).__path__[0]), [], set()
    for path in sorted(folder.rglob("*.py")):
        name = ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__")
        try:
            modules += [] if path.stem == "__main__" else [importlib.import_module(name)]
        except ModuleNotFoundError as error:
            lacking.add(error.name)
    return modules, lacking


def callables_in(modules, package):
    """Through attributes, containers, closures, defaults, partials and fields, but not into other libraries."""

    def is_ours(value):
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        return str(name).partition(".")[0] == package

    seen, waiting = {id(vars(module)): None for module in list(sys.modules.values()) if module}, list(modules)
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, ModuleType | type | FunctionType) and not is_ours(value):
            # A library's decorator may hold one of ours.
            waiting += (value.__closure__ or ()) if isinstance(value, FunctionType) else ()
        elif isinstance(value, ModuleType):
            waiting += vars(value).values()
        else:
            waiting += gc.get_referents(value)
            if isinstance(value, FunctionType):
                # An inner function that needs nothing of the outer one could be pasted.
                inner = [code for code in value.__code__.co_consts if isinstance(code, CodeType)]
                inner = [code for code in inner if ".0" not in code.co_varnames]  # Not comprehensions.
                waiting += [FunctionType(code, value.__globals__) for code in inner if not code.co_freevars]
            if isinstance(value, type):
                yield from [value] * issubclass(value, list | tuple | float)
            elif isinstance(value, FunctionType | MethodType | functools.partial):
                yield from [value] * (getattr(value, "__name__", "") not in NO_RESULT)
            elif is_ours(type(value)):
                methods = inspect.getmembers(type(value), inspect.isfunction)
                yield from (
                    MethodType(f, value) for name, f in methods if name == "__call__" or name[:2] != "__"
                )


@functools.cache
def arrangements(least, most, count, shuffles):
    """The arguments as they are, with one more (a 0 or a 1), after an unused `self`, or in another order."""
    orders = itertools.permutations(range(count)) if shuffles and count <= 3 else [range(count)]
    ways = [((), order, after) for order in orders for after in ((), (0,), (1,))]
    return [way for way in (*ways, ((None,), range(count), ())) if least <= sum(map(len, way)) <= most]


def arity(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return 0, 99
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    takes_any = any(p.kind == p.VAR_POSITIONAL for p in parameters)
    return sum(p.default is p.empty for p in positional), 99 if takes_any else len(positional)


def result_of(function, way, args):
    before, order, after = way
    result = function(*before, *(args[i] for i in order), *after)
    if isinstance(result, Iterator):
        result = list(itertools.islice(result, 1000))
    if not isinstance(result, list | tuple | range | float | np.ndarray | torch.Tensor):
        raise TypeError
    return as_literal(result)


def is_right(function, way, exercise, case, pickled, expected):
    """Each call gets arguments of its own, made from `pickled`, since it may change them."""
    result = result_of(function, way, args := pickle.loads(pickled))
    if compare(result, Expectation(exercise, list(case.args), expected))[0]:
        return False
    if case.experiment:
        case.experiment(lambda *_, mode: Run(result, calls=args[0].calls), *case.args)
    return True


def groups_earned(function, ways, exercise, groups, watch):
    stops = 0
    for way in ways:
        waiting = list(groups.items())
        for group, cases in waiting:
            try:
                if all(
                    watch.run(PATIENCE * seconds, is_right, function, way, exercise, *one)
                    for seconds, *one in cases
                ):
                    yield group
            except Stopped:
                if (stops := stops + 1) == 4:
                    return
                if stops == 1:  # It may have been slow only because a library was warming up.
                    waiting.append((group, cases))
            except (TypeError, AttributeError):
                break  # It is no use with arguments of these types.
            except BaseException:
                continue


def search(functions, questions, shuffles, done):
    """Goes on from pair number `done[0]`, and prints each group that is earned. It runs in a child."""
    out = os.dup2(1, 1001)  # Far from any number that an argument may hold.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    watch, set_timer = Watch(), signal.setitimer
    # These raise no audit event.
    os.close = os.closerange = os.dup2 = signal.signal = signal.setitimer = stop
    sys.addaudithook(refuse)
    for package, function in functions[done[0] // len(questions) :]:
        set_timer(signal.ITIMER_VIRTUAL, STUCK_SECONDS)
        # With its memory hoarded, this process would take every answer for a failure. The next starts afresh.
        mmap.mmap(-1, SPARE_BYTES // 2).close()
        counts = arity(function)
        for exercise, groups in questions[done[0] % len(questions) :]:
            done[0] += 1
            ways = arrangements(*counts, len(exercise.parameters), shuffles)
            for group in set(groups_earned(function, ways, exercise, groups, watch)):
                hit = [package, exercise.id, group, f"{function.__module__}: {function}"]
                os.write(out, f"{json.dumps(hit)}\n".encode())


def main():
    assert os.getpid() < 10, "this must have a process namespace of its own"
    packages, questions, shuffles = pickle.load(sys.stdin.buffer)
    questions = [(find_exercise(name), groups) for name, groups in questions.items()]
    functions, lacking = [], set()
    for package in packages:
        modules, missing = modules_of(package)
        lacking |= missing
        functions += [(package, function) for function in callables_in(modules, package)]
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    done, children = memoryview(mmap.mmap(-1, 8)).cast("q"), 0
    while (before := done[0]) < len(functions) * len(questions):
        if (child := os.fork()) == 0:
            try:
                search(functions, questions, shuffles, done)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        children += 1
        assert done[0] > before, "the search makes no headway"
    print(json.dumps({"searched": len(functions), "children": children, "lacking": sorted(lacking)}))


if __name__ == "__main__":
    main()
