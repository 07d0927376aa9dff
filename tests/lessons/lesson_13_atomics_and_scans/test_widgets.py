import itertools

import pytest

from tritonlab.widgets.lesson_13_atomics_and_scans import (
    ARRIVALS,
    ATOMIC,
    DIGITS,
    PLAIN,
    RETURNED,
    SCANNED,
    doubling_levels,
    draw_collision,
    draw_doubling,
    draw_stages,
    events_of,
)


def test_the_orders_are_all_those_in_which_each_program_loads_before_it_stores():
    orders = map(" ".join, itertools.permutations(["L0", "S0", "L1", "S1"]))
    possible = {order for order in orders if all(order.index(f"L{p}") < order.index(f"S{p}") for p in (0, 1))}
    drawn = (events_of(PLAIN, order) for order in range(6))
    assert {" ".join(f"{e.operation[0].upper()}{e.program}" for e in events) for events in drawn} == possible


def test_an_update_is_lost_just_when_a_store_is_stale():
    runs = [
        events_of(update, order) for update, orders in ((PLAIN, 6), (ATOMIC, 2)) for order in range(orders)
    ]
    assert [events[-1].after for events in runs] == [17, 14, 13, 14, 13, 17, 17, 17]
    assert all(any(event.is_stale for event in events) == (events[-1].after != 17) for events in runs)


def test_the_lost_update_is_named():
    assert "3 is lost" in draw_collision(PLAIN, 1, 4)
    assert "4 is lost" in draw_collision(PLAIN, 2, 4)


@pytest.mark.parametrize(("block", "steps"), [(4, 2), (8, 3), (16, 4)])
def test_each_step_doubles_the_finished_lanes(block, steps):
    levels, scan = doubling_levels(DIGITS[:block]), list(itertools.accumulate(DIGITS[:block]))
    finished = [sum(got == want for got, want in zip(level, scan, strict=True)) for level in levels]
    assert finished == [2**step for step in range(steps + 1)]


@pytest.mark.parametrize(("block", "step", "additions"), [(8, 0, 0), (8, 1, 7), (16, 4, 49)])
def test_the_additions_are_counted(block, step, additions):
    assert f"after {additions} additions" in draw_doubling(block, step, 0)


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_only_scanned_carries_survive_any_arrival(arrival):
    assert "cell wrong" not in draw_stages(SCANNED, arrival, 3)
    assert ("cell wrong" in draw_stages(RETURNED, arrival, 3)) == (arrival != (0, 1, 2, 3))
    assert "The counter ends at 68." in draw_stages(RETURNED, arrival, 3)
