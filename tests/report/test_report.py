import random
import re
import subprocess
from pathlib import Path

import pytest

import org_chaos
from org_chaos.org.parse import read
from org_chaos.report.quoting import example, file_link, inline, line_start, prose
from org_chaos.words import code
from support import BY_RENAME, IN_PLACE, emacs30, needs, note, write

REPORT = Path("docs/Chaos_Report.org")


def titles():
    return [heading.title for heading in read(REPORT).root.subtree()][1:]


def test_the_report_has_its_parts_in_order_with_the_worst_fracture_first():
    debris = BY_RENAME | {"check": "test -s f && test ! -e g"}
    org_chaos.actuate(note({"TODO Tidy": debris, "TODO Whole": IN_PLACE, "TODO Fine": BY_RENAME | {"recover": "true"}}))
    fracture = ["How it breaks", "The breaking trace", "The fix", "Replay"]
    assert titles() == [
        *("What to do", "Why", "Invariants"),
        *("💥 kill -9 before it can write 4 bytes to ~f~ → ~f~ is empty", *fracture),
        *("💥 kill -9 before it can write 4 bytes to ~g~ → ~check~ exits with 1", *fracture),
        *("Recovery", "Saved results"),
    ]
    text = REPORT.read_text()
    assert "- Fine\n  - When it is killed (~crash~), it survived 4 of 4 trials." in text and "\nNot tried: " in text
    assert re.search(r"^\| Fine +\| crash \| 4 +\| \d+ ms +\| [\d.]+ m?s +\|$", text, re.MULTILINE)


def test_with_nothing_broken_it_says_to_proceed_and_that_there_was_no_gate():
    path = note({"TODO A": BY_RENAME})
    org_chaos.actuate(path)
    assert "* What to do\nProceed." in REPORT.read_text() and "names no test command" in REPORT.read_text()
    assert "[[file:docs/Chaos_Report.org]]" in path.read_text()


def test_links_lead_to_the_criterion_the_source_and_the_line_in_the_note():
    code = "#+begin_src python :tangle save.py\nimport os\nopen('f', 'w').write('new')\n#+end_src\n"
    org_chaos.actuate(note({"TODO First": BY_RENAME, "TODO Saves": IN_PLACE | {"run": "python3 save.py"}}, rest=code))
    links = re.findall(r"\[\[file:(.*?)::(\d+)\]", REPORT.read_text())
    targets = {(name, (REPORT.parent / name).read_text().splitlines()[int(line) - 1]) for name, line in links}
    assert targets == {(name, "open('f', 'w').write('new')") for name in ("../note.org", "../save.py")}
    assert set(re.findall(r"\[\[file:../note.org::\*(.*?)\]", REPORT.read_text())) == {"First", "Saves"}


def test_a_title_that_is_not_unique_is_linked_by_its_line():
    org_chaos.actuate(path := note({"TODO A": IN_PLACE}, rest="** a\n"))
    (line,) = set(re.findall(r"note.org::(.*?)\]", REPORT.read_text()))
    assert path.read_text().splitlines()[int(line) - 1] == "*** TODO A"


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("open a/b.txt, then __init__.py.", "open ~a/b.txt~, then ~__init__.py~."),
        ("rename log to ~/old in $TMPDIR", "rename ~log~ to =~/old= in ~$TMPDIR~"),
        ("append to a log; it takes 1.5 s", "append to a log; it takes 1.5 s"),
        ("t/a.py::test_b calls save_all()", "~t/a.py::test_b~ calls ~save_all()~"),
        (f"it must match {code('/git/')}", "it must match ~/git/~"),
    ],
)
def test_what_the_user_named_is_set_off_as_code(text, marked):
    assert prose(text, ["log"]).replace("\u200b", "") == marked


def test_few_faults_are_named_as_not_tried():
    org_chaos.actuate(note({"TODO A": IN_PLACE}))
    assert re.findall(r"~(.*?)~", REPORT.read_text().partition("Not tried")[2].partition("\n")[0]) == [
        *("power-loss", "io-error", "race")
    ]


def test_only_keeps_the_other_results_and_a_removed_criterion_goes():
    path = note({"TODO Broken": IN_PLACE, "TODO Fine": BY_RENAME})
    org_chaos.actuate(path)
    org_chaos.actuate(path, only="fine")
    assert "💥" in REPORT.read_text()
    org_chaos.actuate(note({"TODO Fine": BY_RENAME}))
    assert "💥" not in REPORT.read_text()


def test_projects_that_share_a_folder_get_a_part_each():
    for name, keys in (("One", IN_PLACE), ("Two", BY_RENAME), ("One", IN_PLACE)):
        org_chaos.actuate(note({"TODO A": keys}, f"{name}.org", title=name))
    assert [heading.title for heading in read(REPORT).root.children] == ["One", "Two", "Saved results"]


def test_a_file_that_we_did_not_write_is_never_overwritten():
    write(REPORT, "My own thoughts.\n")
    path = note({"TODO A": BY_RENAME})
    (problem,) = org_chaos.actuate(path).problems
    assert (
        "did not write" in str(problem) and REPORT.read_text() == "My own thoughts.\n" and "TODO A" in path.read_text()
    )


def test_text_from_a_program_stays_text_for_emacs():
    needs("emacs")
    lines = [
        "* heading",
        "#+end_src",
        "[[elisp:(kill-emacs)][x]] shell:ls src_sh{ls} call_f()",
        "Local Variables:",
        "End:",
    ]
    write("noise", "\n".join(lines * 2) + "\n\x1b[31m\x00")
    name = "[[shell:ls]] <<t>> {{{m}}} \n* x"
    keys = {
        "setup": f"echo old > '{name}'",
        "run": f"cat noise; echo new > '{name}' # Local Variables:",
        "fault": "crash",
    }
    org_chaos.actuate(note({"TODO see elisp:(x)]": keys | {"check": f"cat noise; test -s '{name}'"}}))
    kinds = "'(link inline-src-block inline-babel-call macro target src-block)"
    show = (
        '(lambda (e) (princ (format "%s " (or (org-element-property :language e) (org-element-property :type e) e))))'
    )
    script = f"(org-element-map (org-element-parse-buffer) {kinds} {show})"
    done = subprocess.run(
        ["emacs", "-Q", "--batch", REPORT, "--eval", script], capture_output=True, text=True, check=True
    )
    assert set(done.stdout.split()) == {"file", "chaos"}
    assert len(titles()) == 10 and not re.search("local variables:|\x1b|\x00", REPORT.read_text(), re.IGNORECASE)


SYNTAX = [
    *("* ", "** TODO ", "#+begin_src sh", "#+end_src", "#+call: f()", "#+setupfile: x", ":END:", ":D:", ":tag:", "# "),
    *("[[", "]]", "][", "[", "]", "<", ">", "<<", ">>", "\\", "(", ")", "{", "}"),
    *("{{{m}}}", "@@a:b@@", "| ", "- ", "1."),
    *("shell", "elisp", "file+sys", "https", "w3m", ":", "::", "12", "ls", "src_sh", "call_f", "_", "fn:1", "cite:@k"),
    *("%%(x)", "&", "2030-01-01", "[1/2]", "[#A]", "[X]", "-----", "\\begin{a}", "\\end{a}", "clock: ", "DEADLINE: "),
    *("Local Variables:", "local", " variables:", "eval: (x)", "End:", "-*-", "coding: x", "COMMENT ", "`", "é"),
    *(" ", " ", "\n", "\n", "\r", "\t", "\f", "\x1b[1m", "\0", "\u2028", "\x85"),
]
STRUCTURE = """
(dolist (file (directory-files "." nil "org$"))
  (with-temp-buffer
    (insert-file-contents file)
    (org-mode)
    (org-element-map (org-element-parse-buffer)
        (seq-difference (append org-element-all-elements org-element-all-objects)
                        '(bold italic underline strike-through code verbatim entity latex-fragment line-break
                          subscript superscript section paragraph))
      (lambda (element)
        (princ (format "%s " (car element)))
        (dolist (part '(:todo-keyword :priority :tags :commentedp :checkbox :counter :tag))
          (when (org-element-property part element) (princ part)))))
    (when (or (hack-local-variables--find-variables) (search-forward "local variables:" nil t)) (princ "variables"))
    (terpri)))
"""


def test_no_mixture_of_syntax_adds_to_the_structure_that_emacs_sees():
    dice, pages = random.Random(0), []
    for number in range(300):
        a, b, c, d, e, f, g = ("".join(dice.choices(SYNTAX, k=dice.randint(1, 7))) for _ in range(7))
        page = f"* {line_start(a)}\n{line_start(b)}\n\nSee {inline(c)}.\n{example(d)}\n- {line_start(e)}\n"
        pages.append(write(f"{number:04}.org", f"{page}\nAt {file_link(f, g)}.\n").read_text())
    done = subprocess.run([emacs30(), "-Q", "--batch", "--eval", STRUCTURE], capture_output=True, text=True, check=True)
    for page, structure in zip(pages, done.stdout.splitlines(), strict=True):
        assert structure.split() == ["headline", "fixed-width", "plain-list", "item", "link"], page
