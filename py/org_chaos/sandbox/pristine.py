"""The pristine copy of a project, which each worker makes its own from."""

import os
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from org_chaos.core.state import AREAS, is_within
from org_chaos.fs.folders import copy_tree, portable_link, remove_tree
from org_chaos.sandbox import lending, shadows
from org_chaos.sandbox.layout import Layout
from org_chaos.sandbox.redirect import files_naming_project, is_python_environment


class Source(NamedTuple):
    """What a pool makes its copy of."""

    folder: str
    exclude: tuple[str, ...] = ()
    overlay: Mapping[str, tuple[bytes, int | None]] = {}  # Contents and modes to put on top, by relative path.


def make_pristine(layout: Layout, source: Source, lends: bool) -> Layout:
    """The answer also says what is lent, and what workers must redirect."""
    copy, lent, redirected = f"{layout.pristine}/project", [], []
    remove_tree(copy)
    for folder in ("store", "trial", "real", *(f"{top}/{area}" for area in AREAS for top in ("pristine", "machine"))):
        os.makedirs(f"{layout.scratch}/{folder}", exist_ok=True)

    def lend(name: str) -> bool:
        may_lead_back = not layout.same_paths and is_python_environment(f"{layout.project}/{name}")
        files = files_naming_project(layout.project, name) if may_lead_back else []
        redirected.extend(files)
        is_needed = any(is_within(tangled, name) for tangled in source.overlay)
        if lends and not is_needed and lending.lend(layout, name, files):
            lent.append(name)
        return name in lent

    if layout.same_paths:
        copy_tree(layout.project, copy, source.exclude, spares=lend)
    elif os.path.isdir(layout.project):
        copy_tree(layout.project, copy, source.exclude, partial(portable_link, layout.project), lend)
    for name, (content, mode) in source.overlay.items():
        path = f"{copy}/{name}"
        if is_within(os.path.realpath(os.path.dirname(path)), copy):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if os.path.lexists(path):
                os.unlink(path)  # It may be a link to a real file.
            with open(path, "wb") as file:
                file.write(content)
            if mode is not None:
                os.chmod(path, mode)
    return shadows.fill(layout)._replace(lent=tuple(lent), redirected=tuple(redirected))
