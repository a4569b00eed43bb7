;;; org-chaos-tests.el --- Tests against the real backend  -*- lexical-binding: t; -*-

;;; Code:

(require 'ert)
(require 'org-chaos)

(defconst org-chaos-tests--note "* Café ☕
:PROPERTIES:
:BUILD: t
:PROJECT_PATH: .
:END:
** TODO Grüße stay whole
#+begin_src chaos
setup  = \"echo old > grüße\"
run    = \"sh save.sh\"
fault  = \"crash\"
atomic = [\"grüße\"]
#+end_src
** Code
#+begin_src sh :tangle save.sh
echo new > draft && mv draft grüße
#+end_src
")

(defmacro org-chaos-tests--in-note (&rest body)
  "Run BODY in a buffer that visits a new note."
  `(let* ((default-directory (file-name-as-directory (make-temp-file "chaos-note" t)))
          (folder default-directory)
          (org-confirm-babel-evaluate nil))
     (unwind-protect
         (progn
           (write-region org-chaos-tests--note nil "note.org")
           (with-current-buffer (find-file-noselect "note.org")
             ,@body))
       (delete-directory folder t))))

(defun org-chaos-tests--replace (old new)
  "Replace the first OLD in the buffer by NEW."
  (goto-char (point-min))
  (search-forward old)
  (replace-match new t t))

(defun org-chaos-tests--wait (condition)
  "Wait until the function CONDITION returns non-nil."
  (with-timeout (120 (ert-fail "It never happened"))
    (while (not (funcall condition))
      (accept-process-output nil 0.02))))

(defun org-chaos-tests--evaluate ()
  "Evaluate the first chaos block as a user would."
  (goto-char (point-min))
  (search-forward "#+begin_src chaos")
  (call-interactively (key-binding (kbd "C-c C-c"))))

(ert-deftest org-chaos-actuate-marks-the-note-and-its-buffer ()
  (org-chaos-tests--in-note
   (should (equal (plist-get (chaos-actuate "café ☕") :summary) "1 held"))
   (should (string-search "** DONE Grüße" (buffer-string)))
   (should (verify-visited-file-modtime))
   (should (file-exists-p "docs/Chaos_Report.org"))))

(ert-deftest org-chaos-actuate-does-not-block-and-opens-the-report ()
  (org-chaos-tests--in-note
   (let ((noninteractive nil))
     (chaos-actuate "Café ☕")
     (should (string-search "** TODO Grüße" (buffer-string)))
     (org-chaos-tests--wait (lambda () org-chaos--mode-line))
     (org-chaos-tests--wait (lambda () (get-buffer "Chaos_Report.org"))))
   (should-not org-chaos--mode-line)
   (should (string-search "** DONE Grüße" (buffer-string)))))

(ert-deftest org-chaos-actuate-leaves-unsaved-changes-alone ()
  (org-chaos-tests--in-note
   (org-chaos-tests--replace "** Code" "** Unsaved")
   (chaos-actuate "Café ☕")
   (should (string-search "** Unsaved" (buffer-string)))
   (should (verify-visited-file-modtime))))

(ert-deftest org-chaos-block-shows-the-trace-of-unsaved-code-and-changes-nothing ()
  (org-chaos-tests--in-note
   (org-chaos-tests--replace "> draft && mv draft grüße" "> grüße")
   (org-chaos-tests--evaluate)
   (should (string-search "#+RESULTS:\n: fractured" (buffer-string)))
   (should (string-search "1. open grüße for writing" (buffer-string)))
   (org-chaos-tests--replace "> grüße\n#" "> draft && mv draft grüße\n#")
   (org-chaos-tests--evaluate)
   (should (string-search "#+RESULTS:\n: held" (buffer-string)))
   (should (string-search "** TODO Grüße" (buffer-string)))
   (should (equal (directory-files "." nil "\\`[^.]") '("note.org")))))

(ert-deftest org-chaos-block-in-a-report-replays-its-fracture ()
  (org-chaos-tests--in-note
   (org-chaos-tests--replace "> draft && mv draft grüße" "> grüße")
   (save-buffer)
   (chaos-actuate "Café ☕")
   (with-current-buffer (find-file-noselect "docs/Chaos_Report.org")
     (org-chaos-tests--evaluate)
     (should (string-search "#+RESULTS:\n: fractured" (buffer-string))))))

(ert-deftest org-chaos-names-the-line-of-a-mistake ()
  (org-chaos-tests--in-note
   (org-chaos-tests--replace "\"crash\"" "\"crush\"")
   (should (string-search "note.org:10: unknown fault"
                          (cadr (should-error (org-chaos-tests--evaluate) :type 'user-error))))))

(ert-deftest org-chaos-cancels-and-survives-the-death-of-its-backend ()
  (org-chaos-tests--in-note
   (org-chaos-tests--replace "echo new" "sleep 100; echo new")
   (save-buffer)
   (dolist (ending (list (cons "cancelled" #'org-chaos-cancel)
                         (cons "died" (lambda () (signal-process org-chaos--process 'TERM)
                                        (delete-process org-chaos--process)))))
     (let (answer)
       (org-chaos--send "actuate" (list :name "Café ☕" :notes buffer-file-name)
                        (lambda (reply) (setq answer reply)))
       (org-chaos-tests--wait (lambda () org-chaos--mode-line))
       (funcall (cdr ending))
       (org-chaos-tests--wait (lambda () answer))
       (should (string-search (car ending) (plist-get answer :error)))))
   (should (org-chaos--own-projects))))

(ert-deftest org-chaos-says-how-to-get-a-missing-backend ()
  (let ((org-chaos-program "no-such-program"))
    (should (string-search "install" (cadr (should-error (chaos-actuate "x") :type 'user-error))))))

;;; org-chaos-tests.el ends here
