"""The next step for a project of which some, or all, was not attacked."""

import shlex
from collections.abc import Callable

from org_chaos.report.format import ProjectJson
from org_chaos.words import count


def next_step(project: ProjectJson, note: str, quote: Callable[[str], str] = str) -> str:
    """Empty if each criterion has had its experiment."""
    criteria, note = project["criteria"], shlex.quote(note)
    if not_run := project.get("not_run", 0):
        lack = f"{count(not_run, 'criterion')} {'was' if not_run == 1 else 'were'} left out of each run so far"
        return f"{lack}. For evidence on all of them, run: {quote(f'org-chaos actuate {note}')}"
    untested = project.get("untested", sum(not criterion["experiments"] for criterion in criteria))
    # The tests were looked at already if there are remarks, and would give no more.
    are_spent = any("drafts" in each for each in criteria) and not any(each.get("drafts") for each in criteria)
    command = quote(f"org-chaos draft {note}" + " --run COMMAND" * (are_spent or not project["test"]))
    if any(criterion["experiments"] for criterion in criteria):
        lack = f"{count(untested, 'criterion')} {'has' if untested == 1 else 'have'} no experiment"
        return f"{lack}, and so no evidence. For blocks to start from, run: {command}" if untested else ""
    if project.get("strays"):  # It has an experiment, and is told why that was not run.
        return ""
    if project["test"]:
        return f"Nothing was attacked: only the TEST was run. For blocks to start from, run: {command}"
    first = "" if criteria else ' write a TODO heading under "Success Criteria" and'
    return (
        "Nothing was run or attacked, for want of a TEST or an experiment. "
        f"Name the project's test command in a :TEST: property, or{first} run: {command}"
    )
