;;; draft-with-llm.el --- Drafts by the model that test_emacs.py serves  -*- lexical-binding: t; -*-

;;; Code:

(require 'support)

(ert-deftest a-proposal-is-offered-only-after-a-yes-and-its-control ()
  (test-in-note "* Shop\n:PROPERTIES:\n:BUILD: t\n:PROJECT_PATH: .\n:END:\n** Success Criteria\n*** TODO It is safe\n"
    (let ((org-confirm-babel-evaluate t) (org-chaos-draft-llm "scripted"))
      (test-go "is safe")
      (test-interactively (org-chaos-draft))
      (should (test-has "echo proposed > f" (car test-questions)))
      (should-not (test-has "echo proposed" (test-text "*Chaos drafts*")))
      (setq test-answer t)
      (test-interactively (org-chaos-draft))
      (pop-to-buffer "*Chaos drafts*")
      (test-press "RET")
      (should (test-has "TODO It is safe\n#+begin_src chaos\nsetup  = \"echo old > f\"")))))

;;; draft-with-llm.el ends here
