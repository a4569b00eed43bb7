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
        (heading (point-marker)))
    (with-demoted-errors "org-chaos: %S" (org-todo keyword))
    ;; Org would write the entry after the next command, and keep only the last of several.
    (when (and (memq 'org-add-log-note (default-value 'post-command-hook))
               (eq (marker-buffer org-log-note-marker) (current-buffer)))
      (setq org-log-note-how 'time)
      (save-current-buffer (save-window-excursion (org-add-log-note))))
    (or (not (eq (marker-buffer heading) (current-buffer)))
        (progn (goto-char heading)
               (equal (org-get-todo-state) keyword)))))

(defun org-chaos--set-keywords (changes)
  "Set keywords, and return what Org refuses.
CHANGES is a list of (MARKER KEYWORD NAME).
One may unblock another, so they are tried until none succeeds."
  (let ((left (seq-remove (lambda (change)
                            (org-with-point-at (car change)
                              (org-back-to-heading t)
                              (org-chaos--set-keyword (cadr change))))
                          changes)))
    (if (< 0 (length left) (length changes)) (org-chaos--set-keywords left) left)))

(defun org-chaos--mark (edits keywords)
  "Make EDITS and set KEYWORDS as one step, and return the names of those refused.
Each keyword is a plist with :line, :keyword and :name.  The note is
saved if nothing else in it was unsaved."
  (let ((was-saved (not (buffer-modified-p)))
        refused)
    (org-chaos--as-one-step
      (let ((changes (mapcar (lambda (change)
                               (goto-char (point-min))
                               (forward-line (1- (plist-get change :line)))
                               ;; After its first star, it stays on the heading whatever is put in above.
                               (list (copy-marker (1+ (point)))
                                     (plist-get change :keyword) (plist-get change :name)))
                             keywords)))
        (org-chaos--apply edits)
        (setq refused (org-chaos--set-keywords changes))
        (dolist (change refused)
          (org-entry-delete (car change) "CHAOS_MARKED"))))
    (when (and was-saved (buffer-modified-p))
      (let ((org-chaos--own-write t) (require-final-newline nil) (save-silently t))
        (save-buffer)))
    (mapcar #'caddr refused)))

(provide 'org-chaos-mark)
;;; org-chaos-mark.el ends here
