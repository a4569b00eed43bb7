import pytest

from support import BY_RENAME, doubt, fractures, held, write

SETUP = (
    "mkdir -p c/d v1 v2; echo a | tee a.json c/a c/.env c/d/b.json v1/x; echo b > v2/x; ln -s ../v1 c/now; ln -s 1 n"
)
SAFELY = "echo b > t && mv t"


@pytest.mark.parametrize("fault", ["crash", "none"])
def test_a_name_that_is_never_there_is_a_doubt_and_a_journal_is_none(fault):
    keys = BY_RENAME | {"fault": fault, "run": "echo new > g && mv g f"}
    assert "`atomic` names ff, but no such file" in doubt(keys, atomic=["f", "ff"])
    assert "`atomic` names *.jsno" in doubt(keys, atomic=["f", "*.jsno"])
    held(keys, atomic=["f", "g"], fault="none")


def test_a_misspelt_name_hides_no_fracture():
    fractures(BY_RENAME, run="echo new > f", atomic=["f", "ff"])


@pytest.mark.parametrize(
    ("pattern", "run", "broken"),
    [
        ("*.json", f"echo b > c/d/b.json; {SAFELY} a.json", "c/d/b.json is empty"),
        ("c/*", f"echo b > c/.env; {SAFELY} c/a", "c/.env is empty"),
        ("c", "rm c/now; ln -s ../v2 c/now", "c/now/x is missing"),
        ("n", "rm n; ln -s 2 n", "n is missing"),
    ],
)
def test_subfolders_dot_files_and_links_are_judged(pattern, run, broken):
    assert broken in [
        each.observed for each in fractures({"setup": SETUP, "run": run, "fault": "crash"}, atomic=pattern)
    ]


def test_a_glob_finds_a_file_of_the_project_that_only_a_fault_changes():
    write("deep/.old.json", "kept\n")
    keys = {"setup": SETUP, "run": f"{SAFELY} a.json || rm deep/.old.json", "fault": "io-error", "atomic": "*.json"}
    assert fractures(keys)[0].observed == "deep/.old.json is missing"


@pytest.mark.parametrize(
    ("pattern", "run"),
    [
        ("*.json", "echo b > c/draft.json && mv c/draft.json a.json"),
        ("c/*", "echo b > c/.a.new && mv c/.a.new c/a"),
        ("a.json", "echo b > c/a.json && mv c/a.json a.json"),
        ("**/a", f"echo b > c/data; {SAFELY} c/a"),
        ("c", "ln -s ../v2 t && mv -T t c/now"),
        ("n", "ln -s 2 t && mv -T t n"),
    ],
)
def test_one_rename_holds_wherever_its_draft_lies(pattern, run):
    held({"setup": f"{SETUP}; ln -s .. c/d/up; ln -s /usr c/usr", "run": run, "fault": "crash"}, atomic=pattern)
