;;; org-chaos-buffer.el --- Changing notes and showing reports  -*- lexical-binding: t; -*-

;;; Commentary:

;; A note that is open is changed in its buffer and never behind it, so
;; what was typed, point, folding and the undo history all stay.

;;; Code:

(require 'org)
(require 'org-chaos-ask)
(require 'org-chaos-next)

(declare-function clear-image-cache "image.c")

(defvar org-chaos--own-write nil
  "Non-nil while org-chaos saves a note, which must not trigger a skill.")

(defmacro org-chaos--as-one-step (&rest body)
  "Run BODY on the whole buffer, as one step to undo."
  (declare (indent 0) (debug t))
  `(let ((deactivate-mark nil))
     (undo-boundary)
     (let ((group (prepare-change-group)))
       (org-with-wide-buffer (atomic-change-group ,@body))
       ;; Org and the user's hooks may have set boundaries of their own.
       (when (listp buffer-undo-list) (undo-amalgamate-change-group group)))
     (undo-boundary)))

(defun org-chaos--refresh (file)
  "Return the buffer that visits FILE, brought up to date unless it is modified."
  (when-let* ((buffer (and file (find-buffer-visiting file))))
    (with-current-buffer buffer
      (unless (or (buffer-modified-p) (verify-visited-file-modtime) (not (file-exists-p file)))
        (revert-buffer t t t)))
    buffer))

(defun org-chaos--apply (edits)
  "Make EDITS, each (FROM TO TEXT)."
  (pcase-dolist (`(,from ,to ,text) edits)
    (goto-char (1+ from))
    ;; Point stays on its own line when lines are added just above it.
    (if (= from to) (insert-before-markers text) (insert text))
    (delete-char (- to from))))

;;;; Reports

(defun org-chaos--report-p ()
  "Return non-nil if org-chaos wrote the current buffer."
  (org-with-point-at 1 (looking-at-p "# Written by org-chaos, report format")))

(defun org-chaos--set-up-report ()
  "If the current buffer is a report, wrap its lines and show its pictures."
  (when (and buffer-file-name (org-chaos--report-p))
    ;; A link to a source line must open that line, not another program.
    (setq-local org-file-apps '((t . emacs)))
    (setq next-error-function #'org-chaos--next-fracture)
    (visual-line-mode)
    (when (display-images-p)
      (clear-image-cache)
      (org-display-inline-images nil t))))

(add-hook 'org-mode-hook #'org-chaos--set-up-report)

(defun org-chaos--report-buffer (report)
  "Return a buffer for the file REPORT, with point at the start of a new one."
  (let ((buffer (find-buffer-visiting report)))
    (when buffer
      (with-current-buffer buffer
        (unless (or (buffer-modified-p) (verify-visited-file-modtime))
          (revert-buffer t t)
          (goto-char (point-min))
          (dolist (window (get-buffer-window-list nil nil t))
            (set-window-point window (point-min))))))
    (or buffer (find-file-noselect report))))

(provide 'org-chaos-buffer)
;;; org-chaos-buffer.el ends here
