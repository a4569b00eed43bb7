;;; skill-tests.el --- Skills and consent  -*- lexical-binding: t; -*-

;;; Code:

(require 'support)

(defconst test-quick-note (string-replace "\"crash\"\natomic = [\"grüße\"]" "\"none\"" test-note))

(defmacro test-with-skills (&rest body)
  "Run BODY with the skill mode on."
  `(let ((org-chaos-skills (copy-sequence org-chaos-skills)))
     (org-chaos-skill-mode 1)
     (unwind-protect (progn ,@body) (org-chaos-skill-mode -1))))

(defun test-change-and-save (old new)
  "Replace OLD by NEW as a user would, and save."
  (test-interactively (test-replace old new) (save-buffer)))

(ert-deftest the-chaos-skill-is-registered ()
  (let ((skill (alist-get :skill-chaos org-chaos-skills)))
    (should (equal (mapcar (apply-partially #'plist-get skill) '(:priority :trigger :neuro :symbolic))
                   '(50 trigger-skill-chaos neuro-skill-chaos chaos-actuate)))))

(ert-deftest events-go-to-skills-by-priority-and-past-one-that-fails ()
  (test-in-note "* TODO Plain\n"
    (test-with-skills
     (let (seen)
       (dolist (priority '(10 90 70 10))
         (org-chaos-defskill priority
           :priority priority
           :trigger (lambda (context) (if (= priority 70) (error "Broken") (plist-get context :event)))
           :symbolic (lambda (event) (push (list event priority) seen))))
       (org-todo "DONE")
       (save-buffer)
       (should (equal (nreverse seen) '((todo 90) (todo 10) (save 90) (save 10))))))))

(ert-deftest the-trigger-names-only-a-ready-project ()
  (test-in-note (concat test-note "* Later\n:PROPERTIES:\n:BUILD: wip\n:END:\n* Plain\n* COMMENT Parked :BUILD:\n"
                        "* Wrong :BUILD:\n:PROPERTIES:\n:PROJECT_PATH: nowhere\n:END:\n")
    (let ((file buffer-file-name))
      (kill-buffer)
      (should (equal (mapcar (lambda (line) (trigger-skill-chaos (list :file file :line line))) '(1 15 17 21 22 23))
                     '("Café ☕" "Café ☕" nil nil nil nil)))
      (should-not (trigger-skill-chaos (list :file (concat file "~") :line 1))))))

(ert-deftest the-skill-fires-when-a-project-becomes-ready-and-when-its-blocks-change ()
  (test-in-note (concat (string-replace ":BUILD: t" ":BUILD: wip" test-quick-note) "* Elsewhere\nprose\n")
    (test-with-skills
     (let* ((runs 0)
            (org-chaos-after-actuate-functions (list (lambda (_) (cl-incf runs)))))
       (pcase-dolist (`(,old ,new ,expected) '(("prose" "words" 0)
                                               ("wip" "t" 1)
                                               ("words" "more words" 1)
                                               ("echo old" "echo older" 2)
                                               ("echo new" "echo newer" 3)
                                               ("\"none\"" "\"nine\"" 3)
                                               ("\"nine\"" "\"none\"" 4)))
         (test-interactively (test-replace old new) (goto-char (point-max)) (save-buffer))
         (should (equal (list new runs) (list new expected))))
       (should (test-has "** DONE Grüße" (test-file "note.org")))))))

(ert-deftest a-todo-change-can-make-a-project-ready ()
  (test-in-note (concat "#+TODO: TODO BUILD | DONE\n"
                        (string-replace "* Café" "* TODO Café" (string-replace ":BUILD: t\n" "" test-quick-note)))
    (test-with-skills (test-interactively (test-go "Café") (org-todo "BUILD")))
    (should (test-has "** DONE Grüße"))))

(ert-deftest a-save-runs-nothing-without-consent-and-asks-only-once ()
  (test-in-note test-quick-note
    (setq org-confirm-babel-evaluate t)
    (test-with-skills
     (test-change-and-save "** Code" "** Script")
     (test-change-and-save "** Script" "** Code")
     (should (length= test-questions 1))
     (test-replace "echo old" "echo older")
     (save-buffer)
     (should (length= test-questions 2)))
    (should (equal (test-files) '("note.org")))))

(ert-deftest consent-shows-everything-and-lasts-until-something-changes ()
  (test-in-note (string-replace ":END:" ":TEST: test 1\n:END:" test-quick-note)
    (setq org-confirm-babel-evaluate t test-answer t)
    (test-interactively (chaos-actuate "Café ☕"))
    (dolist (part '("test 1" "echo old > grüße" "sh save.sh" "mv draft grüße"))
      (should (test-has part (car test-questions))))
    (org-chaos-stop)
    (test-interactively (test-evaluate))
    (should (and (test-has ": held") (length= test-questions 1)))
    (setq test-answer nil)
    (test-replace "echo new" "echo changed")
    (test-interactively (chaos-actuate "Café ☕"))
    (should (test-has "save.sh (new or changed)\n    echo changed" (car test-questions)))
    (should (test-has "echo new" (test-file "save.sh")))))

(ert-deftest org-confirm-babel-evaluate-decides-and-its-silence-is-not-remembered ()
  (test-in-note test-quick-note
    (setq org-confirm-babel-evaluate
          (lambda (language body) (not (and (equal language "chaos") (test-has "sh save.sh" body)))))
    (test-interactively (test-evaluate))
    (should (and (test-has ": held") (not test-questions)))
    (setq org-confirm-babel-evaluate t)
    (with-temp-buffer
      (setq-local org-confirm-babel-evaluate nil)
      (test-interactively (chaos-actuate "Café ☕")))
    (should (and (length= test-questions 1) (test-has "** TODO")))))

;;; skill-tests.el ends here
