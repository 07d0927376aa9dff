from tritonlab.exercises.lesson_13_atomics_and_scans.replay_turns import Turn
from tritonlab.exercises.model import Mistake


def _replay_turns(start: int, amounts: list[int], turns: list[Turn], *, shared: bool = False) -> list[int]:
    """A store looks back for its program's latest load or, if the register is `shared`, for anyone's."""
    history = [start]
    for now, (program, operation) in enumerate(turns):
        loads = [
            then for then, (p, op) in enumerate(turns[:now]) if op == "load" and (shared or p == program)
        ]
        seen = history[loads[-1] if operation == "store" else now]
        history.append(seen + amounts[program] * (operation != "load"))
    return history[1:]


def _nothing_lost(start: int, amounts: list[int], turns: list[Turn]) -> list[int]:
    return _replay_turns(start, amounts, [(p, op.replace("store", "atomic")) for p, op in turns])


MISTAKES = (
    Mistake(
        "No update is ever lost here. A store cannot see the total: it writes what its program loaded "
        "earlier, plus its amount.",
        _nothing_lost,
    ),
    Mistake(
        "The programs share one register, so a load by one changes what another stores.",
        lambda *args: _replay_turns(*args, shared=True),
    ),
    Mistake(
        "The loads are missing from the list. Record the total after every turn.",
        lambda start, amounts, turns: [
            total
            for total, (_, operation) in zip(_replay_turns(start, amounts, turns), turns, strict=True)
            if operation != "load"
        ],
    ),
    Mistake(
        "The total never changes. A store writes its register plus the program's amount.",
        lambda start, amounts, turns: [start] * len(turns),
    ),
    Mistake(
        "The list begins with `start`. It should have one total for each turn, and no more.",
        lambda start, amounts, turns: [start, *_replay_turns(start, amounts, turns)],
    ),
    Mistake(
        "That is only the last total. Return a list of the total after each turn.",
        lambda *args: _replay_turns(*args)[-1],
    ),
    Mistake("A register was read before any load. An atomic needs none.", raises=KeyError),
)
