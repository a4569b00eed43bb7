;;; org-chaos-mark.el --- Changing keywords through Org  -*- lexical-binding: t; -*-

;;; Commentary:

;; In a note that is open, `org-todo' sets the keywords, so the user's
;; logging, blockers and hooks apply as they do to a change by hand.

;;; Code:

(require 'org)
(require 'org-chaos-buffer)

(defun org-chaos--set-keyword (keyword)
  "Give the heading at point KEYWORD, and return nil if Org will not."
  (let ((org-inhibit-logging 'note)     ; A run must not stop to ask for a remark.
        (org-loop-over-headlines-in-active-region nil)
        (inhibit-message t)
        (is-set nil))
    (let ((notice (lambda () (setq is-set t))))
      (add-hook 'org-after-todo-state-change-hook notice -100 t)
      (unwind-protect
          (save-current-buffer (with-demoted-errors "org-chaos: %S" (org-todo keyword)))
        (remove-hook 'org-after-todo-state-change-hook notice t)))
    ;; Org would write the entry after the next command, and keep only the last of several.
    (when (and (memq 'org-add-log-note (default-value 'post-command-hook))
               (eq (marker-buffer org-log-note-marker) (current-buffer)))
      (setq org-log-note-how 'time)
      (save-current-buffer (save-window-excursion (org-add-log-note))))
    is-set))

(defun org-chaos--go-to-heading (change)
  "Go to the heading that CHANGE is for, and return nil if it has gone.
A hook may sort or archive headings, and would leave a marker on another."
  (widen)
  (when-let* ((start (text-property-any (point-min) (point-max) 'org-chaos--change change)))
    (goto-char start)
    (org-at-heading-p)))

(defun org-chaos--set-keywords (changes)
  "Set keywords, and return what Org refuses.
Each of CHANGES has a :keyword.  One may unblock another, so they are
tried until none succeeds."
  (let ((left (seq-remove (lambda (change)
                            (and (org-chaos--go-to-heading change)
                                 (org-chaos--set-keyword (plist-get change :keyword))))
                          changes)))
    (if (< 0 (length left) (length changes)) (org-chaos--set-keywords left) left)))

(defun org-chaos--mark (edits keywords)
  "Make EDITS and set KEYWORDS as one step, and return the names of those refused.
Each keyword is a plist with :line, :keyword and :name.  The note is
saved if nothing else in it was unsaved."
  (let ((was-saved (not (buffer-modified-p)))
        refused)
    (org-chaos--as-one-step
      (dolist (change keywords)
        (goto-char (point-min))
        (forward-line (1- (plist-get change :line)))
        (with-silent-modifications
          (put-text-property (point) (1+ (point)) 'org-chaos--change change)))
      (org-chaos--apply edits)
      (setq refused (org-chaos--set-keywords keywords))
      (dolist (change refused)
        (when (org-chaos--go-to-heading change)
          (org-entry-delete nil "CHAOS_MARKED")))
      (with-silent-modifications
        (remove-text-properties (point-min) (point-max) '(org-chaos--change nil))))
    (when (and was-saved (buffer-modified-p))
      (let ((org-chaos--own-write t) (require-final-newline nil) (save-silently t))
        (save-buffer)))
    (mapcar (lambda (change) (plist-get change :name)) refused)))

(provide 'org-chaos-mark)
;;; org-chaos-mark.el ends here
