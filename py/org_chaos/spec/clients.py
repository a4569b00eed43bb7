"""The table `linearizable`: the commands of its clients, and how hard they work."""

from typing import cast

from org_chaos.spec.keys import COMMAND, Configured, Key, Toml, above_zero, table_of, whole_number


class ClientSpec(Configured):
    write = Key("write", COMMAND, "Stores `$CHAOS_VALUE`. One that fails may or may not have. Required.")
    read = Key("read", COMMAND, "Prints the value, or nothing if there is none. Required.")
    cas = Key("cas", COMMAND, "Replaces `$CHAOS_OLD` with `$CHAOS_VALUE`. Status 0: done. 1: refused. Else: unknown.")
    clients = Key("clients", whole_number(1, 32), "How many work at once.", 3)
    seconds = Key("seconds", above_zero("a number of seconds", 600), "About how long the clients work in one trial.", 4)

    def __init__(self, settings: Toml) -> None:
        self.settings = settings

    @property
    def kinds(self) -> list[str]:
        """The commands that it has."""
        return [kind for kind in ("write", "read", "cas") if kind in self.settings]

    @classmethod
    def of(cls, invariants: Toml) -> "ClientSpec":
        return cls(cast(Toml, invariants[LINEARIZABLE.name]))


LINEARIZABLE = Key(
    "linearizable",
    table_of('a table such as { write = "…", read = "…" }', ClientSpec.keys),
    "In place of `run`: clients write and read one value, and no read may be stale.",
)
