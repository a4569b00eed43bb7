"""One recorded run of a test suite, and what it leaves to attack."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from org_chaos.core.calls import FileCall, mapping_gap
from org_chaos.core.draft import SeenTest
from org_chaos.core.errors import NoEvidence, Unprepared
from org_chaos.core.history import Result
from org_chaos.core.limits import MAX_POINTS
from org_chaos.core.plan import Plan
from org_chaos.core.state import State, is_noise, shown
from org_chaos.core.trial import Tap, Trial
from org_chaos.fs.timeline import Timeline
from org_chaos.runner.runner import Runner
from org_chaos.suite.episodes import JOURNALS, Episode, cut
from org_chaos.suite.origins import Launch, Origin
from org_chaos.suite.scheduler import Recorder
from org_chaos.suite.seen import seen_tests
from org_chaos.suite.workload import WholeSuite
from org_chaos.words import clip, count, duration, listing

_LIMIT, _LAST_LINES = 3600.0, 3
_PER_SHAPE, _PER_SHAPE_AND_TEST = 24, 4  # Episodes.
_FULL = f"the suite passes the limit of {MAX_POINTS:,} file operations, and later tests were not attacked; split it"
_OUTSIDE = '; something tried to write in {folder}, not in $TMPDIR, which needs a block with `writable = ["{folder}"]`'
_BLIND = (
    "in {test}, {file} is changed where Python cannot be asked whose code it is in, as in an extension that keeps its "
    "lock or in a library's own thread; attack that with a `run` and a `check`"
)


class Survey(NamedTuple):
    episodes: list[Episode]
    launched: Mapping[Launch | None, State]  # The files at the start of those episodes' tests.
    seconds: float
    gaps: tuple[str, ...]
    doubts: tuple[str, ...]
    is_sample: bool
    why_nothing: str  # If there is no episode.
    tests: tuple[SeenTest, ...]


def take_survey(runner: Runner, tap: Tap) -> Survey:
    fixture, work, only = runner.fixture, WholeSuite(), runner.experiment.test
    fixture.usual = {"run": _LIMIT / 10}
    try:
        trial = runner.run(work, Plan(), tap)
    except Unprepared as error:
        raise NoEvidence(f"the control fails: {error}") from None
    recorder = work.recorder
    outcomes = {test: test not in recorder.origins.failed for test in recorder.origins.ran} | recorder.agents.outcomes()
    failed = [] if trial.succeeded else sorted(test for test, passed in outcomes.items() if not passed)
    refused = [] if runner.experiment.writable else list(recorder.refused)
    hint = _OUTSIDE.format(folder=refused[0]) if refused else ""
    if trial.run.hung or (not trial.succeeded and len(failed) in (0, len(outcomes))):
        ending = (
            f"has not ended after {duration(trial.run.seconds)}" if trial.run.hung else f"exits with {trial.run.status}"
        )
        words = fixture.last_words(_ends(trial.run), lines=_LAST_LINES + 1)
        raise NoEvidence(f"the control fails, with no fault at all: the suite {ending}{words}{hint}")
    if absent := [test for test in only if test not in outcomes]:
        raise NoEvidence(f'the suite ran no test "{absent[0]}"')
    if broken := [test for test in only if test in failed]:
        raise NoEvidence(f'the control fails, with no fault at all: the test "{broken[0]}" fails')
    every = [each for each in cut(trial, recorder, fixture.before) if each.name.test not in failed]
    episodes = _varied([each for each in every if not only or each.name.test in only], is_whole=bool(only))
    _keep_compiled(runner, trial)
    is_sample = recorder.is_thinned or (len(episodes) < len(every) and not only)
    blind = recorder.uses.blind_overwrites()
    gaps = (
        *[f"the tests that fail in a trial with no fault: {listing(failed, 10)}{hint}"] * bool(failed),
        *[f"the overwriting at {listing(blind, 10)}, as no test has the project read those files"] * bool(blind),
        *["most of the calls that only repeat what the same lines have done already"] * is_sample,
        *mapping_gap(event.op for each in episodes for event in each.trial.history.of(FileCall)),
        "code that no test reaches, and files that the project's code only writes",
    )
    launched = _launched(trial, recorder, runner, {each.launch for each in episodes})
    why_nothing = _why_nothing(runner.experiment.run, len(outcomes), failed, recorder) + hint * bool(failed)
    return Survey(
        episodes,
        launched,
        trial.run.seconds,
        gaps,
        _doubts(recorder, failed),
        is_sample,
        why_nothing,
        seen_tests(every),
    )


def _ends(result: Result) -> str:
    """Runners sum up on their output, after which the errors often have only warnings."""
    output, errors = (each.decode(errors="replace").strip().splitlines() for each in (result.stdout, result.stderr))
    return "\n".join([*output[:-_LAST_LINES], *errors, *filter(str.strip, output[-_LAST_LINES:])])


def _varied(episodes: list[Episode], is_whole: bool) -> list[Episode]:
    """A few of each shape, from several tests."""
    taken: Counter[object] = Counter()
    chosen = []
    for episode in episodes:
        shape = episode.shape
        most = 1 if episode.is_transaction else _PER_SHAPE
        if is_whole or (taken[shape] < most and taken[shape, episode.name.test] < _PER_SHAPE_AND_TEST):
            taken.update((shape, (shape, episode.name.test)))
            chosen.append(episode)
    return chosen


def _keep_compiled(runner: Runner, trial: Trial) -> None:
    """Or each rerun would compile the project and its tests again."""
    fixture = runner.fixture
    compiled = {path: entry for path, entry in trial.left.items() if is_noise(path)}
    own = {path: entry for path, entry in compiled.items() if fixture.before(path.partition("/__pycache__")[0])}
    assert fixture.prepared
    fixture.prepared = fixture.prepared._replace(floor=fixture.prepared.floor | own)


def _launched(
    trial: Trial, recorder: Recorder, runner: Runner, wanted: set[Launch | None]
) -> dict[Launch | None, State]:
    timeline, steps = Timeline(trial.history, runner.fixture.before), iter(recorder.steps)
    launches = ((launch, place) for launch, place in recorder.launches.items() if launch in wanted)
    return {launch: dict(timeline.go_to(next(s for s in steps if s >= place)).files) for launch, place in launches}


def _doubts(recorder: Recorder, failed: list[str]) -> tuple[str, ...]:
    # Python closes a database that is left open without giving up its lock. What SQLite then does is its own business.
    uses = recorder.uses
    journals = {path for paths in uses.reads.values() for path in paths if path.endswith(JOURNALS)}
    of_sqlite = journals | {path.rpartition("-")[0] for path in journals}
    unknown = sorted((test, path) for test, path in recorder.unknown if test not in failed and path not in of_sqlite)
    blind = [(test, shown(path).rpartition("/")[2]) for test, path in unknown if uses.is_read(Origin(test), path)]
    doubts = [_BLIND.format(test=test or "the suite", file=file) for test, file in blind[:1]]
    return (*doubts, *[_FULL] * recorder.is_full)


def _why_nothing(command: str, tests: int, failed: list[str], recorder: Recorder) -> str:
    ran = f'"{clip(command, 80)}" ran' + (f" {count(tests, 'test')}" if tests else "")
    ran += f" (less {len(failed):,} that failed, such as {failed[0]})" if failed else ""
    advice = "Add a test that saves over existing data"
    if blind := recorder.uses.blind_overwrites():
        seen = f"the project's code read none of the files that it overwrote, at {listing(blind)}"
        advice = "If those are data, add a test that has it load one and save it again"
    elif recorder.names:
        seen = "the project's code changed no file that it also read, and that had content before and after"
    elif recorder.uses.reads or recorder.agents.outcomes():
        seen = "the project's code changed no file"
    else:
        seen = (
            "no program of the project was seen to touch a file. Outside Python, only a program that a test starts "
            "can be told from the test"
        )
    return (
        f"nothing was attacked: {ran}, and {seen}. {advice}, or write an experiment; "
        "`org-chaos draft --run COMMAND` proposes one for a criterion"
    )
