import re
from pathlib import Path
from xml.etree import ElementTree

import org_chaos
from support import BY_RENAME, note, write

REPORT = Path("docs/Chaos_Report.org")
TITLE = "TODO <a> & | -*- b -*-"


def pictures():
    return [REPORT.parent / name for name in re.findall(r"^\[\[file:(.*\.svg)\]\]$", REPORT.read_text(), re.MULTILINE)]


def test_recovery_has_a_picture_for_as_long_as_there_is_something_to_show():
    org_chaos.actuate(note({TITLE: BY_RENAME | {"recover": "true"}}))
    [picture] = pictures()
    assert "<a> & | -*- b -*-: crash" in list(ElementTree.parse(picture).getroot().itertext())
    assert "-*-" not in picture.read_text()
    org_chaos.actuate(note({TITLE: BY_RENAME}))
    assert (pictures(), picture.exists()) == ([], False)


def test_a_picture_of_the_users_own_is_left_alone():
    org_chaos.actuate(path := note({TITLE: BY_RENAME | {"recover": "true"}}))
    own = [write(pictures()[0], "<svg/>"), write("docs/Chaos_Report-mine.svg", "<svg/>")]
    org_chaos.actuate(path)
    assert [picture.read_text() for picture in own] == ["<svg/>"] * 2


def test_growth_has_its_order_its_table_with_projections_and_its_plot():
    fault = {"kind": "growth", "sizes": [15 * 10**6, 5 * 10**7, 15 * 10**7], "within": "1"}
    org_chaos.actuate(
        note({"TODO Flat": {"run": "head -c $CHAOS_SIZE /dev/zero | tail -c 999999999 | wc -c", "fault": fault}})
    )
    text = REPORT.read_text()
    assert re.search(r"- peak memory grows like ~n\^(0\.9|1\.0|1\.1)~", text)
    assert re.search(r"^\| 15,000,000,000, projected \|.*\| [\d.]+ GB +\|$", text, re.MULTILINE)
    assert len(ElementTree.parse(pictures()[0]).findall("{*}circle")) == 6
