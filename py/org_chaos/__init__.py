"""org-chaos: attack a program at every point where it can fail, from an Org note."""

TYPE_CHECKING = False  # Importing `typing` takes some milliseconds, in which nothing would catch a Ctrl-C.
if TYPE_CHECKING:
    from org_chaos.errors import NoteError
    from org_chaos.pipeline.actuate import actuate
    from org_chaos.pipeline.scan import scan
    from org_chaos.pipeline.tangle import tangle

__version__ = "0.1.0"
__all__ = ["NoteError", "actuate", "scan", "tangle"]


def __getattr__(name: str) -> object:
    # Every worker imports this package, and must not pay for the pipeline.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("org_chaos.errors" if name == "NoteError" else f"org_chaos.pipeline.{name}"), name)
