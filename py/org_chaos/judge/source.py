"""The line of a Python program that makes the breaking step."""

import os
import re

from org_chaos.core.state import is_within
from org_chaos.core.verdict import SourceLine
from org_chaos.judge.scene import Scene
from org_chaos.runner.locate import ENVIRONMENT, Located

_STANDARD_LIBRARY = re.compile(r"/lib(64)?/python3[\d.t]*/(?!site-packages|dist-packages)")


def source_line(scene: Scene, step: int) -> SourceLine | None:
    """Provoke the case once more, and end it at that step. The project's own code is preferred to a library's."""
    stage, rig = scene.stage, scene.stage.sandbox.rig
    stage.debugging, rig.steps_until_located = ENVIRONMENT, step
    try:
        scene.provoke()
        return None
    except Located as located:
        folder = stage.sandbox.layout.working_folder
        frames = [
            (os.path.normpath(os.path.join(folder, file)), line) for file, line in located.frames if file[0] != "<"
        ]
    finally:
        stage.debugging, rig.steps_until_located = {}, None
    frames = [(file, line) for file, line in frames if not _STANDARD_LIBRARY.search(file)]
    own = [(os.path.relpath(f, folder), line) for f, line in frames if is_within(f, folder) and "-packages/" not in f]
    return next((SourceLine(file, line) for file, line in own or frames), None)
