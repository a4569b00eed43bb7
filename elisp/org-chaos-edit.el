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
  "Whether to turn on `flymake-mode' in notes, and in files with a result to show."
  :type 'boolean
  :group 'org-chaos)

(defconst org-chaos--block-regexp "^[ \t]*#\\+begin_src[ \t]+chaos\\(?:[ \t]\\|$\\)"
  "The first line of a `chaos' block.")

(defvar-local org-chaos--latest-checks nil
  "For each method, the function that Flymake gave to report its latest check.")

(defvar-local org-chaos--has-started-flymake nil
  "Non-nil once we have turned on Flymake here, so that it can be turned off.")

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

;;;; Indentation

(defun org-chaos--indent-line (&rest _)
  "In a `chaos' block, indent a new line as the one above, and return non-nil.
Org would indent the whole block anew, and `conf-mode' the line to a word above."
  (when (org-chaos--code-start)
    ;; RET also has the line that it leaves indented, which may begin further left on purpose.
    (when (<= (current-column) (current-indentation))
      (indent-line-to (save-excursion
                        (beginning-of-line)
                        (skip-chars-backward " \t\n")
                        (current-indentation))))
    t))

;;;; Flymake

(defun org-chaos--diagnostic (mistake)
  "Return MISTAKE, which has a :line and a :message, for Flymake."
  (let ((region (flymake-diag-region (current-buffer) (plist-get mistake :line))))
    (flymake-make-diagnostic (current-buffer) (car region) (cdr region)
                             (if (equal (plist-get mistake :type) "warning") :warning :error)
                             (plist-get mistake :message))))

(defun org-chaos--check (method arguments report)
  "Give the answer to METHOD with ARGUMENTS, if there are any, to Flymake's REPORT."
  (let ((buffer (current-buffer)))
    (setf (alist-get method org-chaos--latest-checks nil nil #'equal) report)
    (if (not arguments)
        (funcall report nil)
      (org-chaos--send
       method arguments
       (lambda (answer)
         (when (buffer-live-p buffer)
           (with-current-buffer buffer
             (when (eq report (cdr (assoc method org-chaos--latest-checks)))
               (funcall report (mapcar #'org-chaos--diagnostic
                                       (if-let* ((failure (plist-get answer :error)))
                                           (list (list :line 1 :message failure))
                                         (plist-get answer :result))))))))))))

(defun org-chaos--note-p ()
  "Return non-nil if the buffer is a note with a `chaos' block or a report."
  (and (derived-mode-p 'org-mode) (not (org-chaos--report-p))
       (org-chaos--matches-p (concat org-chaos--block-regexp "\\|CHAOS_REPORT"))))

(defun org-chaos-flymake (report &rest _)
  "Give the mistakes, stale results and faulty lines of a note to REPORT."
  (org-chaos--check "mistakes"
                    (cond ((not (derived-mode-p 'org-mode))
                           `(:code ,(org-escape-code-in-string (buffer-string))
                                   ,@(with-current-buffer (org-src-source-buffer) (org-chaos--here))))
                          ((org-chaos--note-p) (org-chaos--here)))
                    report))

;;;; Setting up

(defun org-chaos--start-flymake ()
  "Turn on Flymake, if the user wants that and the buffer has a use for it."
  (when (and org-chaos-flymake (not noninteractive) (not (bound-and-true-p flymake-mode))
             (not org-chaos--has-started-flymake)
             (or (org-src-edit-buffer-p)
                 (and (org-chaos--file) (org-chaos--note-p))))
    (setq org-chaos--has-started-flymake t)
    (flymake-mode)))

(defun org-chaos--set-up-editing ()
  "Give the current buffer completion and Flymake for `chaos' blocks."
  (add-hook 'completion-at-point-functions #'org-chaos-completion-at-point -10 t)
  (add-hook 'flymake-diagnostic-functions #'org-chaos-flymake nil t)
  (add-function :before-until (local 'indent-line-function) #'org-chaos--indent-line)
  (add-hook 'after-save-hook #'org-chaos--start-flymake nil t)
  (org-chaos--start-flymake))

(add-hook 'org-mode-hook #'org-chaos--set-up-editing)

(provide 'org-chaos-edit)
;;; org-chaos-edit.el ends here
