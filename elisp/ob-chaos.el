;;; ob-chaos.el --- Babel support for chaos blocks  -*- lexical-binding: t; -*-

;;; Commentary:

;; Evaluating a `chaos' block runs that one experiment on a copy of its
;; project, and puts the verdict and any trace under #+RESULTS:.  It
;; changes no keyword and no file.  The backend gets the whole buffer,
;; saved or not, because the block may use another one, and may attack
;; code that is tangled from here.

;;; Code:

(require 'ob)
(require 'org-chaos-ask)
(require 'org-chaos-buffer)
(require 'org-chaos-edit)

(defvar org-babel-default-header-args:chaos
  '((:results . "verbatim replace") (:exports . "code") (:eval . "never-export"))
  "Default header arguments for `chaos' blocks.")

;; Org would otherwise look for `chaos-mode', which is an unrelated package.
(add-to-list 'org-src-lang-modes '("chaos" . conf-toml))

(defun org-babel-edit-prep:chaos (_info)
  "Give the edit buffer of a `chaos' block completion and Flymake."
  (org-chaos--set-up-editing))

(defun org-babel-execute:chaos (_body _params)
  "Run the experiment in the current block, and return its verdict as text.
An export runs nothing, whatever :eval says, and gets the last result."
  (org-with-point-at org-babel-current-src-block-location
    (if (not org-babel-exp-reference-buffer)
        (org-chaos--ask "block" (org-chaos--here) "starting")
      (when-let* ((result (org-babel-where-is-src-block-result)))
        (goto-char result)
        (forward-line)
        (org-babel-read-result)))))

(defun org-chaos--insert-result (result start info)
  "Put RESULT under the block at the marker START, if that still matches INFO."
  (let ((how (cdr (assq :result-params (nth 2 info)))))
    (if (not (and (marker-buffer start)
                  (org-with-point-at start
                    (and (not buffer-read-only) (org-chaos--block-at-point)
                         (equal (nth 1 (org-babel-get-src-block-info t)) (nth 1 info))))))
        (message "org-chaos: the block has changed or is read-only, so here is its result:\n%s" result)
      (with-current-buffer (marker-buffer start)
        (org-chaos--refresh (org-chaos--file))
        (let ((was-modified (buffer-modified-p)))
          (org-chaos--as-one-step
            (goto-char start)
            (unless (member "none" how)
              (let ((inhibit-message t))
                (org-babel-insert-result result how info nil "chaos")))
            (run-hooks 'org-babel-after-execute-hook))
          ;; The next run replaces a report, and that must not need a question.
          (when (org-chaos--report-p) (set-buffer-modified-p was-modified))))
      (message "org-chaos: %s" (car (split-string result "\n"))))))

(defun org-chaos--execute-in-background ()
  "Start the `chaos' block at point, if there is one, and return non-nil.
Our question, which shows all that would run, takes the place of Org's."
  (when (and (not noninteractive) (not org-babel-no-eval-on-ctrl-c-ctrl-c) (org-chaos--block-at-point))
    (let* ((info (org-babel-get-src-block-info))
           (start (copy-marker (nth 5 info) t)))
      (when (let ((org-confirm-babel-evaluate nil))
              (and (org-babel-check-evaluate info) (org-babel-confirm-evaluate info)))
        (org-chaos--ask-async "block" (org-with-point-at start (org-chaos--here)) "starting"
                              (lambda (result) (org-chaos--insert-result result start info)))))
    t))

(add-hook 'org-ctrl-c-ctrl-c-hook #'org-chaos--execute-in-background)

(provide 'ob-chaos)
;;; ob-chaos.el ends here
