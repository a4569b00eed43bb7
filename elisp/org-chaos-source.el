;;; org-chaos-source.el --- Results in source buffers  -*- lexical-binding: t; -*-

;;; Commentary:

;; In the files of a project that has a report, Flymake marks the line at
;; fault, and says which results an edit has made stale.

;;; Code:

(require 'org-chaos-edit)

(declare-function flymake-start "flymake")
(defvar flymake-diagnostic-functions)

(defvar org-chaos-results-changed-hook nil
  "Run when a file was saved or reverted that a result may rest on.")

(defvar-local org-chaos--other-checks nil
  "A list with the value of `flymake-diagnostic-functions' that was set aside.")

(defun org-chaos--source-p ()
  "Return non-nil if the buffer's file is in a project with a report, and no note."
  (when-let* ((file (org-chaos--file)))
    (and (not (org-chaos--note-p))
         (< (buffer-size) (/ org-chaos--max-request 8))
         (locate-dominating-file file "docs/Chaos_Report.org"))))

(defun org-chaos--source-arguments ()
  "Return the arguments for the current file, with the unsaved notes."
  (let ((file (org-chaos--file)))
    (list :file file :buffers (vconcat (list (org-chaos--text file)) (org-chaos--unsaved-notes)))))

(defun org-chaos-source-flymake (report &rest _)
  "Give the fractures and stale results of the buffer's file to REPORT."
  (org-chaos--check "diagnostics" (and (org-chaos--source-p) (org-chaos--source-arguments)) report))

(defun org-chaos--look-again ()
  "Start Flymake now if the buffer is in sight, or else once it is."
  (flymake-start (and (not (get-buffer-window)) '(on-display))))

(defun org-chaos--restore-checks ()
  "Once Flymake is turned off, give it back what the major mode had set up."
  (when (and org-chaos--other-checks (not (bound-and-true-p flymake-mode)))
    (setq-local flymake-diagnostic-functions (car org-chaos--other-checks))
    (setq org-chaos--other-checks nil)))

(defun org-chaos--turn-on-flymake ()
  "Turn on Flymake with our check alone, as the user has not asked for others."
  (require 'flymake)
  (unless (bound-and-true-p flymake-mode)
    (setq org-chaos--other-checks (list flymake-diagnostic-functions))
    (setq-local flymake-diagnostic-functions (list #'org-chaos-source-flymake))
    (add-hook 'flymake-mode-hook #'org-chaos--restore-checks nil t)
    (flymake-mode)
    (org-chaos--look-again)))

(defun org-chaos--check-source ()
  "Show what the results say about the buffer's file, if they say anything."
  (when (and org-chaos-flymake (not noninteractive) (org-chaos--source-p))
    (add-hook 'flymake-diagnostic-functions #'org-chaos-source-flymake nil t)
    (if (bound-and-true-p flymake-mode)
        (org-chaos--look-again)
      (let ((buffer (current-buffer)))
        (org-chaos--send "diagnostics" (org-chaos--source-arguments)
                         (lambda (answer)
                           (when (and (plist-get answer :result) (buffer-live-p buffer))
                             (with-current-buffer buffer (org-chaos--turn-on-flymake)))))))))

(defun org-chaos--check-visited ()
  "Check a file that is being visited.  A missing backend must not prevent that."
  (with-demoted-errors "org-chaos: %S" (org-chaos--check-source)))

(defun org-chaos--check-buffers ()
  "Have Flymake look again at each note and source file."
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer
      (cond ((not buffer-file-name))
            ((not (org-chaos--note-p)) (org-chaos--check-visited))
            ((bound-and-true-p flymake-mode) (org-chaos--look-again))
            (t (org-chaos--start-flymake))))))

(defun org-chaos--after-change-on-disk ()
  "The current buffer's file has changed, which may make a result stale."
  (when (and (not noninteractive) (not org-chaos--own-write) (not (org-chaos--report-p))
             (or (org-chaos--note-p) (org-chaos--source-p)))
    (org-chaos--defer (lambda ()
                        (org-chaos--check-buffers)
                        (run-hooks 'org-chaos-results-changed-hook)))))

(add-hook 'find-file-hook #'org-chaos--check-visited)
(add-hook 'after-save-hook #'org-chaos--after-change-on-disk)
(add-hook 'after-revert-hook #'org-chaos--after-change-on-disk)

(provide 'org-chaos-source)
;;; org-chaos-source.el ends here
