"""The manual's lists of keys come from their declarations. Running this file fills them in."""

import re
from pathlib import Path

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.faults.disk.file_fault import FileFault
from org_chaos.faults.network.service_fault import ExchangeFault
from org_chaos.faults.registry import FAULTS
from org_chaos.spec import toml
from org_chaos.spec.clients import ClientSpec
from org_chaos.spec.keys import AT, SERVICE_KEYS
from org_chaos.spec.model_keys import MODEL_KEYS

PAGES = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))
FILE_KEYS, EXCHANGE_KEYS = ([key for key in kind.keys if key is not AT] for kind in (FileFault, ExchangeFault))
TABLES = {
    "keys": CATALOGUE.keys,
    "service-keys": SERVICE_KEYS,
    "file-keys": FILE_KEYS,
    "exchange-keys": EXCHANGE_KEYS,
    "client-keys": ClientSpec.keys,
    "model-keys": MODEL_KEYS,
}
MARKED = re.compile(r"(<!-- (?!end )([a-z -]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def values(key):
    """What a reader cannot guess about a key's value: its choices, range or unit, and its default."""
    wanted, many = key.shape.wanted.removesuffix(", or a list of them"), key.shape.wanted.endswith("a list of them")
    default = [] if key.default in (None, ()) else [f"default `{toml.value(key.default)}`"]
    if key.shape.choices:
        choices = ", ".join(f"`{toml.value(choice)}`" for choice in key.shape.choices)
        return [f"{choices}; all by default"] if key.default == key.shape.choices else [choices, *default]
    if found := re.fullmatch(r"a whole number from (\d+ to \d{1,4})|a number of (.*)|a (regular expression)", wanted):
        said = found[found.lastindex]
        return default if said == key.name or key.meaning.lower().startswith((said, "mb ")) else [said, *default]
    return default or (["one or a list"] if many else [])


def listed(keys, indent=""):
    def item(key):
        meaning = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", key.meaning)  # Source must not depend on the names of pages.
        return f"{indent}- `{key.name}`{f' ({said})' if (said := '; '.join(values(key))) else ''}: {meaning}\n"

    return "".join(map(item, keys))


def own_keys(name):
    shared = (AT, *FILE_KEYS, *EXCHANGE_KEYS)
    as_in_race = ("with", "target") if name in ("load", "pause") else ()
    return [key for key in FAULTS[name].keys if key not in shared and key.name not in as_in_race]


def section(name, *more):
    """A list from `TABLES`; `FAULT keys`; a fault's summary with its keys; or a list of several faults."""
    if name in TABLES:
        return listed(TABLES[name])
    if more == ("keys",):
        return listed(own_keys(name))
    if more:
        return "".join(f"- **`{n}`**: {FAULTS[n].summary}\n{listed(own_keys(n), '  ')}" for n in (name, *more))
    return f"{FAULTS[name].summary}\n" + (f"\n{keys}" if (keys := listed(own_keys(name))) else "")


def filled(text):
    return MARKED.sub(lambda found: found[1] + section(*found[2].split()) + found[3], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text()))
