;;; draft-tests.el --- Drafting an experiment  -*- lexical-binding: t; -*-

;;; Code:

(require 'support)

(defconst test-sentences "* Café ☕
:PROPERTIES:
:BUILD: t
:PROJECT_PATH: .
:TEST: sh test.sh
:END:
** Success Criteria
*** TODO Grüße are never lost
*** TODO It is fast
** Code
#+begin_src sh :tangle save.sh
cat grüße > draft && echo new >> draft && mv draft grüße
#+end_src
#+begin_src sh :tangle test.sh
echo old > grüße; sh save.sh
#+end_src
")

(defun test-draft (title &rest arguments)
  "Draft for the criterion with TITLE, with ARGUMENTS."
  (test-go title)
  (test-interactively (apply #'org-chaos-draft arguments)))

(defun test-accept ()
  "Accept the draft at point as a user would."
  (pop-to-buffer "*Chaos drafts*")
  (test-press "RET"))

(ert-deftest a-draft-changes-nothing-until-it-is-accepted-and-then-is-one-step ()
  (test-in-note test-sentences
    (test-draft "never lost")
    (should (test-has "suite = \"sh test.sh\"" (test-text "*Chaos drafts*")))
    (should (and (equal (test-text) test-sentences) (equal (test-files) '("note.org"))))
    (goto-char (point-min))
    (insert "Typed ☕ meanwhile.\n")
    (undo-boundary)
    (test-accept)
    (should (looking-at-p "#\\+begin_src chaos\nsuite = .*\ntest .*\n#\\+end_src\n\\*\\*\\* TODO It is fast"))
    (should (and (not (test-has "DONE")) (equal (test-file "note.org") test-sentences)))
    (undo-boundary)
    (undo)
    (should (equal (test-text) (concat "Typed ☕ meanwhile.\n" test-sentences)))))

(ert-deftest a-draft-from-a-command-holds-once-it-is-actuated ()
  (test-in-note test-sentences
    (test-draft "never lost" "sh save.sh" "echo old > grüße")
    (test-accept)
    (should (test-has "atomic = [\"grüße\"]"))
    (org-chaos-actuate-criterion)
    (should (test-has "DONE Grüße"))
    (should (test-has "it has an experiment" (test-complaint (org-chaos-draft))))))

(ert-deftest drafting-needs-consent ()
  (test-in-note test-sentences
    (let ((org-confirm-babel-evaluate t))
      (test-draft "never lost")
      (should (and (test-has "sh test.sh" (car test-questions)) (test-has "mv draft" (car test-questions))))
      (should-not (get-buffer "*Chaos drafts*"))
      (setq test-answer t)
      (test-draft "never lost")
      (should (and (get-buffer "*Chaos drafts*") (length= test-questions 2))))))

(ert-deftest without-a-draft-the-buffer-says-why-and-what-next ()
  (test-in-note test-sentences
    (test-draft "is fast")
    (should (string-match-p "No draft: .*\n\nC-u M-x org-chaos-draft" (test-text "*Chaos drafts*")))
    (should (test-has "no draft here" (test-complaint (test-accept))))
    (pop-to-buffer "note.org")
    (test-go "** Code")
    (should (test-has "Success Criteria" (test-complaint (org-chaos-draft))))))

(ert-deftest a-draft-is-not-put-under-a-criterion-that-has-changed ()
  (test-in-note test-sentences
    (test-draft "never lost")
    (test-replace "never lost" "sorted")
    (should (test-has "no longer has the criterion" (test-complaint (test-accept))))
    (should-not (test-has "begin_src chaos" (test-text "note.org")))))

;;; draft-tests.el ends here
