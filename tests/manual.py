"""The manual's tables of keys come from their declarations. Running this file fills them in."""

import re
from pathlib import Path

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.faults.disk.file_fault import FileFault
from org_chaos.faults.network.service_fault import ExchangeFault
from org_chaos.faults.registry import FAULTS
from org_chaos.spec import toml
from org_chaos.spec.keys import AT, SERVICE_KEYS
from org_chaos.spec.model_keys import MODEL_KEYS

PAGES = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))
FILE_KEYS, EXCHANGE_KEYS = ([key for key in kind.keys if key is not AT] for kind in (FileFault, ExchangeFault))
TABLES = {
    "keys": CATALOGUE.keys,
    "service-keys": SERVICE_KEYS,
    "file-keys": FILE_KEYS,
    "exchange-keys": EXCHANGE_KEYS,
    "model-keys": MODEL_KEYS,
}


def table(keys):
    def row(key):
        default = "" if key.default in (None, ()) else f"`{toml.value(key.default)}`"
        return f"| `{key.name}` | {key.shape.wanted} | {key.meaning} | {default} |\n"

    return "| Key | Value | Meaning | Default |\n|---|---|---|---|\n" + "".join(map(row, keys))


def section(name):
    if name in TABLES:
        return table(TABLES[name])
    fault = FAULTS[name]
    own = [key for key in fault.keys if key not in (AT, *FILE_KEYS, *EXCHANGE_KEYS)]
    return f"{fault.summary}\n" + (f"\n{table(own)}" if own else "")


def filled(text):
    marked = re.compile(r"(<!-- (?!end)(\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda found: found[1] + section(found[2]) + found[3], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text()))
