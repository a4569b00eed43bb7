;;; lint.el --- Byte-compile, checkdoc and package-lint; any finding fails  -*- lexical-binding: t; -*-

;;; Code:

(package-initialize)
(require 'bytecomp)
(require 'checkdoc)
(require 'package-lint)
(require 'epc)

(defconst lint-waived
  '("\"chaos-actuate\" doesn't start with"  ; Published names.
    "\"trigger-skill-chaos\" doesn't start with"
    "\"neuro-skill-chaos\" doesn't start with"
    "This makes the package uninstallable"  ; Old versions of package-lint have not heard of Emacs 28.
    "Package should have a Homepage or URL header"
    "Package epc is not installable")       ; Asked of an archive, which needs the network.
  "Findings of package-lint that are no mistakes.")

(let ((findings nil)
      (package-lint-main-file (expand-file-name "elisp/org-chaos.el"))
      (byte-compile-error-on-warn t)
      (output (make-temp-file "lint" nil ".elc")))
  (dolist (file (directory-files "elisp" t "\\.el\\'"))
    (let ((byte-compile-dest-file-function (lambda (_) output)))
      (unless (byte-compile-file file)
        (push (format "%s: does not compile cleanly" file) findings)))
    (with-current-buffer (find-file-noselect file)
      (let ((checkdoc-create-error-function
             (lambda (text start &rest _)
               (push (format "%s:%d: %s" file (line-number-at-pos start) text) findings)
               nil)))
        (checkdoc-current-buffer t))
      ;; Babel dictates the names in ob-chaos.el.
      (unless (string-suffix-p "ob-chaos.el" file)
        (pcase-dolist (`(,line ,_ ,_ ,text) (package-lint-buffer))
          (unless (seq-some (lambda (waived) (string-prefix-p waived text)) lint-waived)
            (push (format "%s:%d: %s" file line text) findings))))))
  (delete-file output)
  (dolist (finding findings)
    (message "%s" finding))
  (kill-emacs (if findings 1 0)))

;;; lint.el ends here
