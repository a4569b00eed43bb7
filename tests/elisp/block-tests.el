;;; block-tests.el --- Evaluating and editing chaos blocks  -*- lexical-binding: t; -*-

;;; Code:

(require 'support)
(require 'flymake)
(require 'ox-ascii)

(ert-deftest a-block-runs-in-the-background-on-unsaved-code-and-changes-nothing-else ()
  (test-in-note test-note
    (test-replace "> draft && mv draft grüße" "> grüße")
    (test-interactively (test-evaluate)
                        (should-not (test-has "#+RESULTS"))
                        (goto-char (point-min))
                        (insert "Typed"))
    (should (looking-back "\\`Typed" 1))
    (should (test-has "#+end_src\n\n#+RESULTS:\n: fractured"))
    (should (test-has "1. open grüße for writing"))
    (test-replace "Typed" "")
    (test-replace "> grüße\n#" "> draft && mv draft grüße\n#")
    (test-evaluate)
    (should (and (test-has "#+RESULTS:\n: held") (test-has "** TODO Grüße") (not (test-has "fractured"))))
    (should (equal (test-files) '("note.org")))))

(ert-deftest a-block-that-was-edited-meanwhile-gets-no-result ()
  (test-in-note test-note
    (test-interactively (test-evaluate) (test-replace "sh save.sh" "false"))
    (should-not (test-has "#+RESULTS"))))

(ert-deftest a-mistake-is-named-with-its-line ()
  (test-in-note (string-replace "\"crash\"" "\"crush\"" test-note)
    (should (test-has "note.org:10: unknown fault" (test-complaint (test-evaluate))))))

(ert-deftest nothing-runs-on-export-or-against-eval-no ()
  (test-in-note (string-replace "#+end_src\n** Code" "#+end_src\n\n#+RESULTS:\n: earlier\n** Code"
                                (string-replace "src chaos" "src chaos :eval yes :exports both" test-note))
    (let ((requests org-chaos--last-id))
      (should (test-has "earlier" (org-export-as 'ascii)))
      (test-replace ":eval yes" ":eval no")
      (test-interactively (test-evaluate))
      (should (= requests org-chaos--last-id)))))

(ert-deftest the-name-of-a-source-block-is-completed-in-the-note-and-in-its-edit-buffer ()
  (test-in-note (concat test-note "#+name: sound\n#+begin_src sh\ntrue\n#+end_src\n")
    (test-replace "\"crash\"" "\"crash\"\ncheck = { block = \"so")
    (completion-at-point)
    (insert "\" }")
    (should (test-has "check = { block = \"sound\" }"))
    (test-press "C-c '")
    (test-replace "\"sound\" }" "\"sound\" }\nrecover = { block = \"s")
    (completion-at-point)
    (should (test-has "recover = { block = \"sound"))
    (org-edit-src-abort)))

(ert-deftest keys-and-faults-are-completed-in-the-note-and-in-its-edit-buffer ()
  (test-in-note test-note
    (test-replace "\"crash\"" "\"pow")
    (completion-at-point)
    (insert "\"\ntime")
    (completion-at-point)
    (should (test-has "fault  = \"power-loss\"\ntimeout = \n"))
    (test-press "C-c '")
    (should (derived-mode-p 'conf-toml-mode))
    (test-replace "\"power-loss\"" "{ kind = \"power-loss\", str")
    (completion-at-point)
    (should (test-has ", strict = "))
    (org-edit-src-abort)
    (test-go "echo new")
    (should-not (org-chaos-completion-at-point))))

(ert-deftest a-block-is-highlighted-as-toml ()
  (test-in-note test-note
    (font-lock-ensure)
    (should (memq 'font-lock-variable-name-face (ensure-list (get-text-property (1- (test-go "setup")) 'face))))))

(defun test-mistakes ()
  "Return the line and the text of each of Flymake's diagnostics."
  (flymake-start)
  (test-wait (memq 'org-chaos-flymake (flymake-reporting-backends)))
  (mapcar (lambda (found) (cons (line-number-at-pos (flymake-diagnostic-beg found)) (flymake-diagnostic-text found)))
          (flymake-diagnostics)))

(ert-deftest flymake-shows-mistakes-in-the-note-and-in-its-edit-buffer ()
  (let ((org-chaos-flymake t) (noninteractive nil))
    (test-in-note (string-replace "atomic" "atomc" test-note)
      (should flymake-mode)
      (should (equal (test-mistakes) '((11 . "unknown key \"atomc\"; did you mean \"atomic\"?"))))
      (test-go "atomc")
      (test-press "C-c '")
      (should (equal (mapcar #'car (test-mistakes)) '(4)))
      (org-edit-src-abort)
      (test-replace "atomc" "atomic")
      (should-not (test-mistakes))
      (should (equal (test-files) '("note.org"))))))

;;; block-tests.el ends here
