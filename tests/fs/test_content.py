import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from org_chaos.core import content
from org_chaos.core.content import CHUNK
from org_chaos.fs.store import Store

PLACES = st.builds(
    lambda chunks, off: max(chunks * CHUNK + off, 0), st.integers(0, 7), st.sampled_from([-1, 0, 1, 2000])
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.booleans(), PLACES, PLACES), max_size=6))
def test_changing_a_content_agrees_with_changing_its_bytes(tmp_path, monkeypatch, changes):
    monkeypatch.setattr(content, "_GROUP", 2)
    store, data = Store(str(tmp_path)), bytes(range(256)) * 700
    kept = store.keep(data)
    for resizes, start, length in changes:
        old, old_data = kept, data
        if resizes:
            kept, data = store.resized(kept, start), data[:start].ljust(start, b"\0")
        else:
            piece = random.Random(start).randbytes(length)
            kept, data = (
                store.overwritten(kept, start, piece),
                (data[:start] + piece + data[start + length :])[: len(data)],
            )
        assert (store.load(kept), kept) == (data, store.keep(data))
        span = store.differing(old, kept)
        assert old_data[: span.start] == data[: span.start]
        assert span.stop == len(data) or old_data[span.stop :] == data[span.stop :]


def test_a_log_that_grows_line_by_line_is_stored_once(tmp_path):
    store, data = Store(str(tmp_path)), random.Random(0).randbytes(2 * CHUNK)
    versions = [store.keep(data[:size]) for size in range(0, len(data), 997)]
    assert [store.load(version) for version in versions] == [data[: version.size] for version in versions]
    assert sum({path.stat().st_ino: path.stat().st_size for path in tmp_path.iterdir()}.values()) <= len(data)
