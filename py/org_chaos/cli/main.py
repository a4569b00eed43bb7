"""Where the program starts, and how it ends."""

# Only what Python has built in or loaded already: until `main` runs, nothing catches a Ctrl-C.
import gc
import os
import sys

_WRONG, _INTERRUPTED = 2, 130
_OBJECTS_PER_COLLECTION = 100_000  # Importing and parsing make many objects and next to no garbage.


def main() -> None:
    sys.unraisablehook = _on_unraisable
    try:
        _prepare()
        status = _status()
        _ignore_signals()
    except (KeyboardInterrupt, RuntimeError) as error:
        if not isinstance(error.__cause__ or error, KeyboardInterrupt):  # Python 3.11 wraps one in a `class`.
            raise
        _ignore_signals()
        print("Interrupted.", file=sys.stderr)
        status = _INTERRUPTED
    gc.freeze()  # Or Python would search all of them for cycles on its way out.
    sys.exit(status)


def _on_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """Python would print and drop a Ctrl-C that comes during a finaliser, and every import runs some."""
    if isinstance(event.exc_value, KeyboardInterrupt):
        import signal

        signal.signal(signal.SIGALRM, lambda number, frame: os.kill(os.getpid(), signal.SIGINT))
        signal.setitimer(signal.ITIMER_REAL, 0.001)
    else:
        sys.__unraisablehook__(event)


def _ignore_signals() -> None:
    """All is done, and only Python's own clean-up is left to interrupt."""
    import signal

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
        signal.signal(number, signal.SIG_IGN)


def _prepare() -> None:
    import signal

    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It is closed, and its number must not go to a file of the user's.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")


def _status() -> int:
    from org_chaos.errors import NoteError

    try:
        return _run(sys.argv[1:])
    except NoteError as error:
        from org_chaos.report.quoting import printable

        print(printable(str(error)), file=sys.stderr)
        if "--json" in sys.argv:
            from org_chaos.cli.terminal import show_json
            from org_chaos.report.results import Results

            show_json(Results([], error.problems).to_json())
    except BrokenPipeError:
        from org_chaos.cli.terminal import give_up_output

        return give_up_output()
    except OSError as error:
        print(f"{error.filename or 'org-chaos'}: {error.strerror or error}", file=sys.stderr)
    return _WRONG


def _run(words: list[str]) -> int:
    # Editors tangle at every save, and importing `click` takes as long as all the rest.
    if words[:1] == ["tangle"] and not any(word.startswith("-") for word in words):
        from org_chaos.cli.tangling import run_tangle

        return run_tangle(words[1:])
    import click

    from org_chaos.cli.group import cli

    try:
        return int(cli.main(words, prog_name="org-chaos", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return _WRONG
    except click.Abort:
        raise KeyboardInterrupt from None
