;;; tangle.el --- Tangle a note into a scratch folder  -*- lexical-binding: t -*-

;;; Commentary:

;; Usage: emacs --batch --load tangle.el NOTE FOLDER
;; The Nth file goes to FOLDER/N, and FOLDER/answer.json says where each
;; belongs, so that org-chaos decides what may be overwritten.

;;; Code:

(package-initialize)                    ; Modes from packages know their comments.
(require 'json)
(require 'ob-tangle)
(require 'ob-python)
(require 'ob-shell)

(let* ((note (pop command-line-args-left))
       (folder (file-name-as-directory (pop command-line-args-left)))
       (enable-local-variables :all)
       (enable-dir-local-variables nil)
       (create-lockfiles nil)
       (vc-follow-symlinks nil)
       (large-file-warning-threshold nil)
       files line failure)
  (setq org-confirm-babel-evaluate nil)
  (advice-add 'org-babel-tangle-single-block :before
              (lambda (&rest _) (setq line (line-number-at-pos))))
  ;; Org would go on with an empty result.
  (advice-add 'org-babel-eval-error-notify :override
              (lambda (status errors)
                (unless (memq status '(0 nil))
                  (error "A block exited with %s: %s" status errors))))
  (advice-add 'org-babel-execute-src-block :before
              (lambda (&optional _ info &rest _)
                (let ((language (car (or info (org-babel-get-src-block-info t)))))
                  (require (intern (concat "ob-" language)) nil t))))
  (advice-add
   'org-babel-tangle-collect-blocks :filter-return
   (lambda (targets)
     (setq line nil)
     (mapcar
      (lambda (target)
        (let* ((arguments (mapcar (lambda (block) (nth 5 block)) (cdr target)))
               (values (lambda (key) (remove "" (delq nil (mapcar (lambda (a) (cdr (assq key a))) arguments)))))
               (draft (format "%s%d/%s" folder (length files) (file-name-nondirectory (car target)))))
          (make-directory (file-name-directory draft))
          (push `((path . ,(expand-file-name (car target) (file-name-directory note)))
                  (draft . ,draft)
                  (line . ,(1- (nth 1 (cadr target))))
                  (mkdirp . ,(and (remove "no" (funcall values :mkdirp)) t))
                  (mode . ,(and (or (funcall values :tangle-mode) (funcall values :shebang)) t)))
                files)
          (cons draft (cdr target))))
      (seq-filter #'car targets))))
  (condition-case problem
      (with-current-buffer (find-file-noselect note)
        (unless (derived-mode-p 'org-mode) (org-mode))
        ;; Org saves the note first, and a hook may do anything to the files.
        (let ((org-babel-pre-tangle-hook nil) (org-babel-post-tangle-hook nil))
          (org-babel-tangle)))
    (error (setq failure (error-message-string problem))))
  (let ((coding-system-for-write 'utf-8-unix))
    (write-region (json-encode `((files . ,(vconcat (reverse files))) (failure . ,failure) (line . ,line)))
                  nil (concat folder "answer.json"))))

;;; tangle.el ends here
