;;; oracle.el --- What Org itself does to many notes  -*- lexical-binding: t -*-

;; Usage: emacs -Q --batch -l oracle.el -f oracle-tangle|oracle-edit FOLDER
;; Each FOLDER/*/note.org is handled in turn.  A failure is left in a file
;; named "failure" beside it.

(require 'org)
(require 'ob-tangle)
(require 'ob-python)
(require 'ob-shell)

(setq make-backup-files nil
      create-lockfiles nil
      vc-handled-backends nil
      write-region-inhibit-fsync t
      gc-cons-threshold 50000000
      org-id-track-globally nil
      org-auto-align-tags nil)

(defun oracle--each (action)
  (dolist (folder (directory-files (expand-file-name (pop command-line-args-left)) t "\\`[^.]"))
    (let ((default-directory (file-name-as-directory folder))
          (inhibit-message t))
      (with-current-buffer (find-file-noselect "note.org")
        (let ((note (current-buffer)))
          (condition-case problem
              (funcall action)
            (error (let ((coding-system-for-write 'utf-8))
                     (write-region (error-message-string problem) nil (concat folder "/failure")))))
          (with-current-buffer note (set-buffer-modified-p nil))
          (kill-buffer note))))))

(defun oracle-tangle ()
  (oracle--each #'org-babel-tangle))

(defun oracle-edit ()
  "Give each heading with a title like \"to=DONE\" that keyword, and an empty note if Org asks for one."
  (oracle--each
   (lambda ()
     (let ((note (current-buffer)) (position (point-min-marker)))
       (while (progn (set-buffer note)
                     (goto-char position)
                     (re-search-forward "^\\*.* to=\\([^ \n]+\\)" nil t))
         (set-marker position (point))
         (org-todo (match-string-no-properties 1))
         (when (memq 'org-add-log-note post-command-hook)
           (org-add-log-note)
           (when (get-buffer "*Org Note*")
             (with-current-buffer "*Org Note*" (org-store-log-note)))))
       (let ((require-final-newline t))
         (save-buffer))))))
