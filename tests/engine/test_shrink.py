from hypothesis import given
from hypothesis import strategies as st

from histories import injection
from org_chaos.core.plan import Plan
from org_chaos.engine.shrink import shrink


def shrunk(plan, breaks, is_valid=lambda plan: True, budget=1000):
    return shrink(plan, breaks, is_valid, budget)


@given(st.lists(st.booleans(), min_size=1, max_size=6).filter(any))
def test_a_plan_keeps_just_the_faults_that_it_needs(is_needed):
    faults = tuple(injection(nth=number) for number in range(len(is_needed)))
    needed = tuple(fault for fault, needs in zip(faults, is_needed, strict=True) if needs)
    assert shrunk(Plan(injections=faults), lambda plan: set(needed) <= set(plan.injections)).injections == needed


def test_a_fault_in_recover_comes_one_attempt_sooner_without_the_one_before():
    crash, first, second = injection(), injection(phase="recover"), injection(phase="recover", attempt=2, nth=5)
    found = shrunk(
        Plan(injections=(crash, first, second)), lambda p: crash in p.injections and p.injections[-1].trigger.nth == 5
    )
    assert found.injections == (crash, injection(phase="recover", attempt=1, nth=5))


def test_switches_parameters_and_letters_all_shrink():
    plan = Plan((("A", "x' OR 1"), ("B", "y")), schedule=((3, 2), (7, 1), (9, 2)))
    found = shrunk(plan, lambda plan: (7, 1) in plan.schedule and "'" in dict(plan.params).get("A", ""))
    assert found == Plan((("A", "'"),), schedule=((7, 1),))


def test_no_trial_goes_to_the_control_to_an_invalid_plan_or_past_the_budget():
    tried = []
    plan = Plan((("A", "abcdefgh"),))
    assert shrunk(plan, tried.append, lambda plan: "a" in dict(plan.params).get("A", "a"), budget=3) == plan
    assert [dict(each.params)["A"] for each in tried] == ["abcd", "abefgh", "abcdgh"]
