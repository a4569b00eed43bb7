;;; loop-tests.el --- Fix, press one key, and know what is still true  -*- lexical-binding: t; -*-

;;; Code:

(require 'support)
(require 'dired)
(require 'flymake)
(require 'org-agenda)

(defconst test-python-note
  (string-replace "sh save.sh" "python3 src/save.py" (car (split-string test-note "\\*\\* Code"))))
(defconst test-flawed "import os\nwith open('grüße', 'w') as file:\n    file.write('new')\n")
(defconst test-fixed (concat (string-replace "'grüße'" "'draft'" test-flawed) "os.rename('draft', 'grüße')\n"))

(defmacro test-in-project (code &rest body)
  "Run BODY in the note of a project whose program is CODE, with nothing actuated yet."
  (declare (indent 1))
  `(test-in-note test-python-note
     (let ((org-chaos--last nil) (next-error-last-buffer nil) (note (current-buffer)))
       (make-directory "src")
       (write-region ,code nil "src/save.py" nil 'quietly)
       (ignore note)
       ,@body)))

(defun test-offered ()
  "Return the project that `chaos-actuate' offers here."
  (cl-letf (((symbol-function 'completing-read) (lambda (&rest arguments) (nth 6 arguments))))
    (org-chaos--read-name)))

(defun test-marks (check)
  "Return the line, type and text of what the Flymake backend CHECK finds."
  (let (found is-done)
    (funcall check (lambda (marks) (setq found marks is-done t)))
    (test-wait is-done)
    (mapcar (lambda (mark)
              (list (line-number-at-pos (flymake-diagnostic-beg mark))
                    (flymake-diagnostic-type mark) (flymake-diagnostic-text mark)))
            found)))

(defun test-rewrite (code)
  "Make CODE the text of the buffer."
  (erase-buffer)
  (insert code))

(ert-deftest the-project-is-known-from-a-source-file-dired-and-the-agenda ()
  (test-in-project test-flawed
    (let ((org-agenda-files (list buffer-file-name)))
      (org-todo-list)
      (goto-char (point-max))
      (forward-line -1)
      (should (equal (test-offered) "Café ☕"))
      (org-chaos-actuate-criterion))
    (should (file-exists-p (expand-file-name "docs/Chaos_Report.org" folder)))
    (delete-directory (expand-file-name "docs" folder) t)
    (kill-buffer note)
    (dolist (place '("src/save.py" "src"))
      (find-file (expand-file-name place folder))
      (should (equal (test-offered) "Café ☕")))))

(ert-deftest the-last-project-is-offered-elsewhere ()
  (test-in-project test-fixed
    (chaos-actuate "Café ☕")
    (test-in-file "other.txt" "x"
      (should (equal (test-offered) "Café ☕"))
      (should (equal (plist-get (chaos-actuate "Café ☕") :summary) "1 held")))))

(ert-deftest from-the-fracture-to-done-and-to-stale ()
  (test-in-project test-flawed
    (test-interactively (chaos-actuate "Café ☕"))
    (next-error)
    (set-buffer (window-buffer))
    (should (equal (list (buffer-name) (line-number-at-pos)) '("save.py" 2)))
    (should (get-buffer-window "Chaos_Report.org"))
    (should (equal (test-complaint (save-excursion (next-error))) "No more fractures"))
    (goto-char (point-min))
    (insert "\n")
    (should (equal (butlast (car (test-marks #'org-chaos-source-flymake))) '(3 :error)))
    (test-rewrite test-fixed)
    (let ((org-chaos-ask-about-save nil))
      (test-interactively (org-chaos-rerun)))
    (should-not (buffer-modified-p))
    (should (test-has "** DONE" (test-text note)))
    (should-not (test-marks #'org-chaos-source-flymake))
    (should (test-has "not run again" (plist-get (org-chaos-rerun) :summary)))
    (should (equal (plist-get (org-chaos-rerun t) :summary) "1 held"))
    (test-rewrite test-flawed)
    (save-buffer)
    (should (test-has "stale" (nth 2 (car (test-marks #'org-chaos-source-flymake)))))
    (with-current-buffer "Chaos_Report.org"
      (should (test-has "stale" (nth 2 (car (test-marks #'org-chaos-source-flymake))))))
    (set-buffer note)
    (should (test-has "src/save.py has changed" (nth 2 (car (test-marks #'org-chaos-flymake)))))
    (org-chaos-list)
    (should (test-has "1 stale"))))

(ert-deftest a-fix-that-is-left-unsaved-is-named ()
  (test-in-project test-flawed
    (find-file "src/save.py")
    (test-rewrite test-fixed)
    (let (offered results)
      (cl-letf (((symbol-function 'save-some-buffers)
                 (lambda (_ wanted) (setq offered (seq-filter (lambda (each) (with-current-buffer each (funcall wanted)))
                                                              (buffer-list)))))
                (org-chaos-after-actuate-functions (list (lambda (all) (setq results all)))))
        (test-interactively (org-chaos-rerun)))
      (should (equal offered (list (current-buffer))))
      (should (test-has "src/save.py were not tested" (car (org-chaos--project results :notices)))))))

(ert-deftest flymake-comes-on-in-a-faulty-file-with-our-check-alone ()
  (test-in-project test-flawed
    (chaos-actuate "Café ☕")
    (let ((org-chaos-flymake t))
      (test-interactively (find-file "src/save.py")))
    (set-buffer "save.py")
    (should (and flymake-mode (equal flymake-diagnostic-functions '(org-chaos-source-flymake))))
    (flymake-mode -1)
    (should (memq 'python-flymake flymake-diagnostic-functions))))

(ert-deftest a-link-finds-its-criterion-after-the-note-is-edited ()
  (test-in-note (string-replace "Grüße stay whole" "[#A] Grüße [a] stay =whole= [0/0] :tag:" test-flawed-note)
    (test-interactively (chaos-actuate "Café ☕"))
    (goto-char (point-min))
    (insert "one\ntwo\n")
    (next-error)
    (should (looking-at-p "\\*\\* TODO"))
    (goto-char (point-min))
    (pop-to-buffer "Chaos_Report.org")
    (test-go "1. For [[")
    (org-open-at-point)
    (should (looking-at-p "\\*\\* TODO"))))

(ert-deftest the-keywords-of-the-user-make-criteria ()
  (let ((org-todo-keywords '((sequence "NEXT(n)" "WAIT(w@)" "|" "PROVEN(p)"))))
    (test-in-note (string-replace "TODO" "WAIT" test-note)
      (should (equal (plist-get (chaos-actuate "Café ☕") :summary) "1 held"))
      (should (test-has "** PROVEN Grüße")))))

(ert-deftest org-logs-and-runs-its-hooks-in-one-step-to-undo ()
  (let* ((org-log-done 'note) (org-log-into-drawer t) (seen nil)
         (org-after-todo-state-change-hook (list (lambda () (undo-boundary) (push (org-get-todo-state) seen))))
         (second (concat "** TODO Again\n" (nth 1 (split-string test-note "whole\n\\|\\*\\* Code")))))
    (test-in-note (concat test-note second)
      (let ((before (test-text)))
        (test-interactively (chaos-actuate "Café ☕"))
        (should (equal seen '("DONE" "DONE")))
        (should (= 2 (how-many "^ *CLOSED: \\[" 1) (how-many "^ *- CLOSING NOTE" 1)))
        (should-not (buffer-modified-p))
        (undo)
        (should (equal (test-text) before))))))

(ert-deftest a-hook-that-moves-headings-gets-no-other-one-marked ()
  (let ((block (nth 1 (split-string test-note "whole\n\\|\\*\\* Code"))))
    (pcase-dolist (`(,hook ,left) `((,#'org-cut-subtree 0)
                                    (,(lambda () (goto-char 1) (org-sort-entries nil ?O)) 2)))
      (test-in-note (concat (string-replace "** Code" "** TODO Pay the rent\n** Code" test-note) "** TODO Again\n" block)
        (let ((org-after-todo-state-change-hook (list hook)))
          (chaos-actuate "Café ☕"))
        (should (and (test-has "** TODO Pay the rent") (= left (how-many "^\\*+ DONE" 1))))
        (should-not (or (test-has "TODO Again") (test-has "TODO Grüße")))))))

(ert-deftest a-blocker-keeps-the-keyword-and-is-named ()
  (let ((org-enforce-todo-dependencies t))
    (test-in-note (string-replace "** Code" "*** TODO Ask Legal\n** Code" test-note)
      (let ((results (chaos-actuate "Café ☕")))
        (should (test-has "** TODO Grüße"))
        (should-not (test-has "CHAOS_MARKED"))
        (should (test-has "did not let" (car (org-chaos--project results :notices))))))))

(ert-deftest an-old-result-is-renewed-under-a-new-done ()
  (test-in-note test-flawed-note
    (test-interactively (test-evaluate))
    (should (test-has ": fractured"))
    (test-replace "> grüße\n#+end" "> draft && mv draft grüße\n#+end")
    (chaos-actuate "Café ☕")
    (should (and (test-has "** DONE") (test-has ": held") (not (test-has "fractured"))))))

(ert-deftest return-in-a-block-keeps-the-indentation ()
  (dolist (margin '("" "   "))
    (test-in-note (format "* A\n%s#+begin_src chaos\n%srun   = \"x\"\n%s#+end_src\n" margin margin margin)
      (test-go "\"x\"")
      (execute-kbd-macro (kbd "RET a SPC = SPC 1 RET b TAB"))
      (should (test-has (format "chaos\n%srun   = \"x\"\n%sa = 1\n%sb\n%s#+end" margin margin margin margin))))))

;;; loop-tests.el ends here
