"""Writing an experiment's keys as the TOML of a `chaos` block."""

import re
from typing import Any

# Org or Emacs would act on these even inside a block, so they are written as escapes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]|(?i:(?<=local) (?=variables:))|(?<=<)<|(?<=-\*)-")
_SHORT_ESCAPES = {"\n": r"\n", "\t": r"\t"}


def dumps(keys: dict[str, Any]) -> str:
    plain = {name: item for name, item in keys.items() if name != "service" or not _has_sections(item)}
    width = max(map(len, plain), default=0)
    lines = [f"{name:<{width}} = {value(item)}" for name, item in plain.items()]
    sections = {} if len(plain) == len(keys) else keys["service"]
    return "\n".join(lines + [f"\n[service.{_key(name)}]\n{dumps(own)}" for name, own in sections.items()])


def _has_sections(item: Any) -> bool:
    return isinstance(item, dict) and all(isinstance(own, dict) for own in item.values())


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def value(item: Any) -> str:
    if isinstance(item, str):
        return _string(item)
    if isinstance(item, list | tuple):
        return f"[{', '.join(map(value, item))}]"
    if isinstance(item, dict):
        pairs = (f"{_key(k)} = {value(v)}" for k, v in item.items())
        return f"{{ {', '.join(pairs)} }}" if item else "{}"
    return str(item).lower()


def _string(text: str) -> str:
    text = text.encode(errors="replace").decode()
    if re.search(r'["\\]', text) and "'" not in text and not _UNSAFE.search(text):
        return f"'{text}'"
    quoted = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + _UNSAFE.sub(lambda found: _SHORT_ESCAPES.get(found[0]) or f"\\u{ord(found[0]):04x}", quoted) + '"'
