;;; ob-chaos.el --- Babel support for chaos blocks  -*- lexical-binding: t; -*-

;;; Commentary:

;; Evaluating a `chaos' block runs that one experiment on a copy of its
;; project, and puts the verdict and any trace under #+RESULTS:.  It
;; changes no keyword and no file.

;;; Code:

(require 'ob)
(require 'org-src)
(require 'org-chaos-backend)

(defvar org-babel-default-header-args:chaos
  '((:results . "verbatim replace") (:exports . "code") (:eval . "never-export"))
  "Default header arguments for `chaos' blocks.")

;; Org would otherwise look for `chaos-mode', which is an unrelated package.
(add-to-list 'org-src-lang-modes '("chaos" . conf-toml))

(defun org-babel-execute:chaos (_body _params)
  "Run the experiment in the current block, and return its verdict as text.
The backend gets the whole buffer, saved or not, because the block may
use another one, and may attack code that is tangled from here."
  (let ((file (or (buffer-file-name (buffer-base-buffer))
                  (expand-file-name "unsaved.org"))))
    (when (file-remote-p file)
      (user-error "Cannot run an experiment in the remote file %s" file))
    (org-with-wide-buffer
     (org-chaos--ask "block"
                     :file file
                     :line (line-number-at-pos org-babel-current-src-block-location)
                     :text (buffer-substring-no-properties (point-min) (point-max))))))

(provide 'ob-chaos)
;;; ob-chaos.el ends here
