import pytest

import org_chaos
from support import BY_RENAME, block, write


@pytest.fixture(autouse=True)
def project_folders(tmp_path):
    for name in ("shop", "note"):
        (tmp_path / "projects" / name).mkdir(parents=True)


def projects(text):
    return [result.project for result in org_chaos.scan(write("notes/note.org", text)).projects]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("* Shop\n:PROPERTIES:\n:BUILD:\n:END:\n** Child\n", "Shop"),
        ("* Shop [1/2]\n  :properties:\n  :build: Passed\n  :end:\n", "Shop"),
        ("* Shop :work:BUILD:\n** Child\n", "Shop"),
        ("#+TODO: PLAN BUILD | DONE\n* BUILD Shop\n", "Shop"),
        ("* BUILD Shop\n", "Shop"),
        ("* Shop\n** Phase D: Build :BUILD:\n", "Shop"),
        ("* Other :BUILD:\n:PROPERTIES:\n:PROJECT: shop\n:END:\n", "shop"),
        ("* Phase D: Build\n:PROPERTIES:\n:BUILD: t\n:END:\n", "note"),
        (":PROPERTIES:\n:BUILD: yes\n:END:\n* Heading\n", "note"),
        ("#+PROPERTY: BUILD t\n* Heading\n", "note"),
        ("#+FILETAGS: :BUILD:\n* Heading\n", "note"),
    ],
)
def test_every_form_of_the_mark_makes_one_ready_project(text, name, tmp_path):
    assert [(p.name, p.ready, p.path) for p in projects(text)] == [(name, True, tmp_path / "projects" / name.lower())]


@pytest.mark.parametrize(
    "text", ["* COMMENT Shop :BUILD:\n", "* Old :ARCHIVE:\n** Shop :BUILD:\n", "* Build a shop :build:\n"]
)
def test_these_are_no_projects(text):
    assert projects(text) == []


def test_work_in_progress_is_not_ready_and_may_be_unfinished():
    (project,) = projects("* New\n:PROPERTIES:\n:BUILD: wip\n:END:\n** TODO A\n#+begin_src chaos\nrun =\n#+end_src\n")
    assert (project.reason, project.problems) == ("BUILD is wip", ())


def test_a_command_in_the_mark_points_to_test():
    (project,) = projects("* Shop\n:PROPERTIES:\n:BUILD: make all\n:END:\n")
    assert not project.ready
    assert project.reason.startswith("notes/note.org:3: ") and ":TEST:" in project.reason


def test_the_folder_comes_from_the_property_before_the_variable(outside, monkeypatch):
    (outside / "Shop").mkdir()
    monkeypatch.setenv("PROJECTS_DIR", str(outside))
    found = projects("* Shop :BUILD:\n* Own :BUILD:\n:PROPERTIES:\n:PROJECT_PATH: $PROJECTS_DIR/Shop/..\n:END:\n")
    assert [project.path for project in found] == [outside / "Shop", outside]


def test_a_missing_folder_names_the_nearest_one():
    (project,) = projects("* A :BUILD:\n:PROPERTIES:\n:PROJECT_PATH: ../projects/shopp\n:END:\n")
    assert project.reason == 'notes/note.org:3: the project folder projects/shopp does not exist; did you mean "shop"?'


def test_criteria_are_the_listed_headings_and_those_with_a_block():
    experiment = block(BY_RENAME)
    shop, inner = projects(
        f"#+TODO: OPEN | PROVEN CANCELLED\n* Shop :BUILD:\n** OPEN a chore\n** OPEN has a block\n{experiment}"
        f"** Shared\n{experiment}** Our success criteria\n*** PROVEN listed\n*** CANCELLED dropped\n{experiment}"
        f"*** OPEN deeper\n**** How\n{experiment}*** OPEN COMMENT parked\n"
        f"** Note :BUILD:\n*** OPEN its own\n{experiment}"
    )
    assert [(c.title, len(c.experiments)) for c in shop.criteria] == [("has a block", 1), ("listed", 0), ("deeper", 1)]
    assert [criterion.title for criterion in inner.criteria] == ["its own"]


def test_a_name_is_found_in_any_letter_case_and_a_wrong_one_gets_the_nearest():
    projects("* Shop :BUILD:\n")
    assert org_chaos.scan("SHOP").projects[0].project.name == "Shop"
    with pytest.raises(org_chaos.NoteError, match='did you mean "Shop"'):
        org_chaos.scan("shoop")


def test_a_mark_may_come_from_a_setup_file_that_names_itself():
    write("notes/shared/base.setup", "#+setupfile: base.setup\n#+setupfile: mark.setup\n")
    write("notes/shared/mark.setup", "#+property: build t\n")
    assert [project.name for project in projects('#+SETUPFILE: "shared/base.setup"\n')] == ["note"]


def test_a_broken_note_and_what_emacs_leaves_about_hide_no_project(tmp_path):
    for name in ("my nötes/Shop note.ORG", "my nötes/Shop note.ORG~", "my nötes/#Shop note.org#"):
        write(name, "* Shop :BUILD:\n")
    (tmp_path / "my nötes/.#Shop note.org").symlink_to("user@host.1")
    (tmp_path / "my nötes/broken.org").write_bytes("* BUILD".encode("utf-16")[:-1])
    results = org_chaos.scan("my nötes")
    assert [result.project.name for result in results.projects] == ["Shop"]
    assert [str(problem)[:42] for problem in results.problems] == ["my nötes/broken.org:1: cannot read this fi"]


def test_a_block_under_a_plain_subheading_makes_a_criterion_unless_it_is_only_there_to_be_used():
    experiment = '#+begin_src chaos\nrun = "true"\n#+end_src\n'
    head = "* P :BUILD:\n:PROPERTIES:\n:PROJECT_PATH: .\n:END:\n"
    text = f"{head}** TODO Tested\n*** How\n{experiment}** TODO A chore\n*** Shared\n#+name: s\n{experiment}"
    [project] = org_chaos.scan(write("note.org", text)).projects
    assert [chosen.criterion.title for chosen in project.criteria] == ["Tested"]
