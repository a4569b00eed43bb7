import json
import re
import subprocess
import sys
from pathlib import Path

projects = json.loads(Path("results.json").read_text())["projects"]


def keywords(note):
    return re.findall(r"^\*\* (TODO|DONE) ", Path("samples", note).read_text(), re.MULTILINE)


def triggers():
    readiness = {project["name"]: project["ready"] for project in projects}
    assert readiness == {"Ready": True, "Failing its tests": False, "In progress": False}
    assert keywords("triggers.org") == ["DONE", "TODO", "TODO", "TODO", "TODO"]


def gauntlet():
    careless, careful = projects[0]["criteria"]
    assert (careless["verdict"], careful["verdict"]) == ("fractured", "held")
    assert [tried["fault"] for tried in careful["coverage"] if tried["trials"]] == ["crash", "io-error", "interrupt"]
    assert keywords("gauntlet.org") == ["TODO", "DONE"]


def report():
    path, fracture = Path(projects[0]["report"]), projects[0]["criteria"][0]["fractures"][0]
    headings = re.findall(r"^\*+ (.*)", path.read_text(), re.MULTILINE)
    assert headings[:2] == ["What to do", "Why"]
    assert {"How it breaks", "The breaking trace", "The fix", "Recovery"} <= set(headings)
    assert all(text in path.read_text() for text in [*fracture["trace"], fracture["fix"]["required"]])
    assert subprocess.run(["org-chaos", "replay", path, fracture["id"]]).returncode == 1


{"triggers": triggers, "gauntlet": gauntlet, "report": report}[sys.argv[1]]()
