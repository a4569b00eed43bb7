;;; org-chaos-edit.el --- Completion and Flymake for chaos blocks  -*- lexical-binding: t; -*-

;;; Commentary:

;; Both work in the note and in a block's edit buffer, and both know only
;; what the backend tells them.  Neither runs any command of the note.

;;; Code:

(require 'org-element)
(require 'org-src)
(require 'org-chaos-ask)
(require 'org-chaos-buffer)

(declare-function flymake-diag-region "flymake")
(declare-function flymake-make-diagnostic "flymake")

(defcustom org-chaos-flymake t
  "Whether a note that has a `chaos' block turns on `flymake-mode'."
  :type 'boolean
  :group 'org-chaos)

(defconst org-chaos--block-regexp "^[ \t]*#\\+begin_src[ \t]+chaos\\(?:[ \t]\\|$\\)"
  "The first line of a `chaos' block.")

(defvar-local org-chaos--latest-check nil
  "The function that Flymake gave to report the latest check.")

(defun org-chaos--block-at-point ()
  "Return the `chaos' block at point, as an Org element."
  (let ((element (org-element-at-point)))
    (and (eq (org-element-type element) 'src-block)
         (equal (org-element-property :language element) "chaos")
         element)))

;;;; Completion

(defun org-chaos--code-start ()
  "Return the start of the code around point, if it is a `chaos' block's."
  (if (not (derived-mode-p 'org-mode))
      (point-min)
    (when-let* ((block (and (org-in-src-block-p t) (org-chaos--block-at-point))))
      (org-with-point-at (org-element-property :post-affiliated block)
        (line-beginning-position 2)))))

(defun org-chaos--note-for-names (code)
  "Return the note as arguments if CODE ends in the name of a source block."
  (when (string-match-p "\\<block *= *[\"']?[[:alnum:]_-]*\\'" code)
    (with-current-buffer (if (org-src-edit-buffer-p) (org-src-source-buffer) (current-buffer))
      (when (derived-mode-p 'org-mode)
        (org-chaos--here)))))

(defun org-chaos-completion-at-point ()
  "Complete the key, fault or setting at point in a `chaos' block."
  (when-let* ((start (org-chaos--code-start))
              (code (and (<= (point-min) start (point)) (buffer-substring-no-properties start (point))))
              (found (org-chaos--ask "complete" `(:code ,code ,@(org-chaos--note-for-names code))))
              (candidates (mapcar (lambda (candidate) (cons (plist-get candidate :name) candidate))
                                  (plist-get found :candidates))))
    (cl-flet ((about (name key) (plist-get (cdr (assoc name candidates)) key)))
      (list (- (point) (plist-get found :length)) (point) (mapcar #'car candidates)
            :annotation-function (lambda (name) (concat "  " (about name :meaning)))
            :company-docsig (lambda (name) (about name :meaning))
            :exit-function (lambda (name status)
                             (when (and (eq status 'finished) (not (looking-at-p " *=")))
                               (delete-char (- (length name)))
                               (insert (about name :text))))))))

;;;; Flymake

(defun org-chaos--diagnostic (mistake)
  "Return MISTAKE, which has a :line and a :message, for Flymake."
  (let ((region (flymake-diag-region (current-buffer) (plist-get mistake :line))))
    (flymake-make-diagnostic (current-buffer) (car region) (cdr region)
                             :error (plist-get mistake :message))))

(defun org-chaos-flymake (report &rest _)
  "Give the mistakes in the buffer's projects and `chaos' blocks to REPORT."
  (let ((buffer (current-buffer))
        (arguments (cond ((not (derived-mode-p 'org-mode))
                          `(:code ,(org-escape-code-in-string (buffer-string))
                                  ,@(with-current-buffer (org-src-source-buffer) (org-chaos--here))))
                         ((org-chaos--matches-p org-chaos--block-regexp) (org-chaos--here)))))
    (setq org-chaos--latest-check report)
    (if (not arguments)
        (funcall report nil)
      (org-chaos--send
       "mistakes" arguments
       (lambda (answer)
         (when (and (buffer-live-p buffer) (eq report (buffer-local-value 'org-chaos--latest-check buffer)))
           (with-current-buffer buffer
             (funcall report (mapcar #'org-chaos--diagnostic
                                     (if-let* ((failure (plist-get answer :error)))
                                         (list (list :line 1 :message failure))
                                       (plist-get answer :result)))))))))))

;;;; Setting up

(defun org-chaos--start-flymake ()
  "Turn on Flymake, if the user wants that and the buffer has a use for it."
  (when (and org-chaos-flymake (not noninteractive) (not (bound-and-true-p flymake-mode))
             (or (org-src-edit-buffer-p)
                 (and (org-chaos--file) (not (org-chaos--report-p))
                      (org-chaos--matches-p org-chaos--block-regexp))))
    (remove-hook 'after-save-hook #'org-chaos--start-flymake t) ; Once, so that it can be turned off.
    (flymake-mode)))

(defun org-chaos--set-up-editing ()
  "Give the current buffer completion and Flymake for `chaos' blocks."
  (add-hook 'completion-at-point-functions #'org-chaos-completion-at-point -10 t)
  (add-hook 'flymake-diagnostic-functions #'org-chaos-flymake nil t)
  (add-hook 'after-save-hook #'org-chaos--start-flymake nil t)
  (org-chaos--start-flymake))

(add-hook 'org-mode-hook #'org-chaos--set-up-editing)

(provide 'org-chaos-edit)
;;; org-chaos-edit.el ends here
