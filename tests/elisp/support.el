;;; support.el --- What the tests share  -*- lexical-binding: t; -*-

;;; Code:

(require 'ert)
(require 'org-chaos)

(setq org-chaos-jobs 1 make-backup-files nil org-chaos-flymake nil)

(defconst test-note "* Café ☕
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

(defconst test-flawed-note (string-replace "> draft && mv draft grüße" "> grüße" test-note))

(defvar test-questions nil "What the user was shown with each question, latest first.")
(defvar test-answer nil "What the user answers.")

(defun test-question (prompt)
  "Stand in for the user, who is asked PROMPT."
  (push (if-let* ((shown (get-buffer "*Chaos consent*"))) (test-text shown) prompt) test-questions)
  test-answer)

(defmacro test-in-file (name text &rest body)
  "Run BODY in a buffer that visits the new file NAME with TEXT.
Nothing asks for consent, and no other question is answered with yes."
  (declare (indent 2))
  `(let* ((folder (file-name-as-directory (make-temp-file "chaos-note" t)))
          (default-directory folder)
          (buffers (buffer-list))
          (org-confirm-babel-evaluate nil)
          (test-questions nil)
          (test-answer nil))
     (unwind-protect
         (cl-letf (((symbol-function 'yes-or-no-p) #'test-question)
                   ((symbol-function 'y-or-n-p) #'test-question)
                   ((symbol-function 'ask-user-about-supersession-threat) #'test-question))
           (let ((coding-system-for-write (if (multibyte-string-p ,text) 'utf-8-unix 'binary)))
             (write-region ,text nil ,name nil 'quietly))
           (switch-to-buffer (find-file-noselect ,name))
           ,@body)
       (dolist (buffer (seq-difference (buffer-list) buffers))
         (when (and (buffer-live-p buffer) (not (string-prefix-p " " (buffer-name buffer))))
           (with-current-buffer buffer (set-buffer-modified-p nil))
           (kill-buffer buffer)))
       (delete-other-windows)
       (delete-directory folder t))))

(defmacro test-in-note (text &rest body)
  "Run BODY in a buffer that visits a new note with TEXT."
  (declare (indent 1))
  `(test-in-file "note.org" ,text ,@body))

(defmacro test-interactively (&rest body)
  "Run BODY as if Emacs had a user, then wait for all that it started."
  `(let ((noninteractive nil))
     (save-current-buffer ,@body)
     (test-wait (not (or org-chaos--pending (test-timer-due-p))))))

(defun test-timer-due-p ()
  "Return non-nil if a timer is about to run."
  (seq-some (lambda (timer) (time-less-p (timer--time timer) (time-add nil 0.1)))
            timer-list))

(defmacro test-wait (condition)
  "Wait until CONDITION holds."
  `(let ((deadline (+ (float-time) 60)))
     (while (not ,condition)
       (when (> (float-time) deadline) (ert-fail '(never ,condition)))
       (accept-process-output nil 0.02))))

(defun test-text (&optional buffer)
  "Return all the text of BUFFER."
  (with-current-buffer (or buffer (current-buffer))
    (org-with-wide-buffer (buffer-substring-no-properties (point-min) (point-max)))))

(defun test-file (name)
  "Return the text of the file NAME."
  (with-temp-buffer (insert-file-contents name) (buffer-string)))

(cl-defun test-has (part &optional (text (test-text)))
  "Return non-nil if PART is in TEXT, or in the buffer."
  (string-search part (or text "")))

(defun test-go (text)
  "Go to the end of the first TEXT."
  (goto-char (point-min))
  (let ((case-fold-search nil)) (search-forward text)))

(defun test-replace (old new)
  "Replace the first OLD in the buffer by NEW."
  (test-go old)
  (replace-match new t t))

(defun test-press (keys)
  "Call the command on KEYS."
  (call-interactively (key-binding (kbd keys))))

(defun test-evaluate ()
  "Evaluate the first chaos block as a user would."
  (test-go "#+begin_src chaos")
  (test-press "C-c C-c"))

(defun test-files ()
  "Return the names in the note's folder."
  (directory-files "." nil "\\`[^.]"))

(defmacro test-complaint (&rest body)
  "Return the message of the `user-error' that BODY signals."
  `(cadr (should-error (progn ,@body) :type 'user-error)))

(provide 'support)
;;; support.el ends here
