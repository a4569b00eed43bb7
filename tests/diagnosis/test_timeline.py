import textwrap

from org_chaos.diagnosis.drawing import Arrow, Bar, arrows, bars, lanes
from support import fractures, needs


def picture(text):
    return textwrap.dedent(text).strip("\n")


def test_bars_show_only_the_order_of_their_moments():
    def drawn(scale):
        return bars(
            [Bar("write", 1 * scale, 2 * scale), Bar("cut", 5 * scale, None, "="), Bar("kill", 9 * scale, 9 * scale)]
        )

    assert (
        drawn(1)
        == drawn(77)
        == picture(
            """
        |--|           write
              |=====>  cut
                 *     kill
    """.rstrip()
        )
    )


def test_a_drawing_that_is_too_wide_is_left_out():
    assert lanes([("a", "x" * 60), ("b", "y" * 60)]) == arrows("a", "b", [Arrow("x" * 100)]) == ""


def test_a_race_has_a_lane_for_each_copy():
    run = "test -e seat || { echo 1 > seat; echo won; }"
    [fracture] = fractures({"run": run, "fault": "race", "check": 'test "$(cat "$CHAOS_STDOUT")" = won'})
    assert fracture.timeline.splitlines() == [
        "copy 1  -[look for seat]--------------------------------------------[empty seat]-[write seat]->",
        "copy 2  -----------------[look for seat]-[create seat]-[write seat]--------------------------->",
    ]


def test_an_exchange_shows_where_it_was_lost_and_that_it_was_repeated():
    needs("redis-server")
    cli = "redis-cli -p $DB_PORT"
    keys = {"run": f"{cli} incr hits || {cli} incr hits", "check": f"{cli} get hits | grep -x 1", "fault": "lost-reply"}
    [fracture] = fractures(keys, service={"db": {"start": "redis-server --port $PORT --save ''"}})
    assert fracture.timeline.splitlines() == [
        "run                   db",
        "|-- incr hits ------->|",
        "|   X-------- reply --|  lost",
        "|-- incr hits ------->|",
        "|<----------- reply --|",
    ]
