from tritonlab.exercises.model import Case, Exercise, Mistake

#: A program's number, and "load", "store" or "atomic".
Turn = tuple[int, str]
_OPERATIONS = {"L": "load", "S": "store", "A": "atomic"}


def turns_of(text: str) -> list[Turn]:
    """`"L0 S0 A1"`: program 0 loads, program 0 stores, program 1 adds atomically."""
    return [(int(word[1:]), _OPERATIONS[word[0]]) for word in text.split()]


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


replay_turns = Exercise(
    id="replay_turns",
    parameters=("start", "amounts", "turns"),
    title="Be the memory",
    is_kernel=False,
    spec=_replay_turns,
    cases=(
        Case("one after another", 10, [3, 4], turns_of("L0 S0 L1 S1")),
        Case("one after another", 0, [5], turns_of("L0 S0 L0 S0")),
        Case("lost updates", 10, [3, 4], turns_of("L0 L1 S0 S1")),
        Case("lost updates", 0, [1, 10, 100], turns_of("L0 L1 S1 L2 S2 S0")),
        Case("lost updates", 7, [1, 10, 100], turns_of("L2 L0 S0 L1 S2 S1")),
        Case("atomics", 10, [3, 4], turns_of("A1 A0")),
        Case("atomics", 10, [3, 4, -20], turns_of("L0 A1 A2 S0 A1")),
    ),
    hints=(
        "Keep the total in one variable, and the registers in a dictionary from program to value.",
        "A load changes a register and not the total. A store looks at the register, and never at the total.",
        "Append the total after every turn, loads included.",
    ),
    mistakes=(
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
    ),
)
