;;; org-chaos-next.el --- Walking the fractures of a report  -*- lexical-binding: t; -*-

;;; Commentary:

;; A report is a `next-error' buffer.  Each fracture leads to the line at
;; fault, in the note if it is tangled from there, or else to its
;; criterion.

;;; Code:

(require 'org)
(require 'org-element)

(defvar-local org-chaos--fracture-number 0
  "Which fracture of the report `next-error' has last visited, from 1.")

(defun org-chaos--fractures ()
  "Return where each fracture of the current report begins."
  (org-with-point-at 1
    (let (found)
      (while (re-search-forward "^\\*+ 💥 " nil t)
        (push (match-beginning 0) found))
      (nreverse found))))

(defun org-chaos--fracture-link (start)
  "Return the last link to a file in the fracture at START, as an Org element."
  (org-with-point-at start
    (let ((end (save-excursion (org-end-of-subtree t t))) found)
      (while (re-search-forward "\\[\\[file:" end t)
        (let ((link (save-match-data (org-element-context))))
          (when (eq (org-element-type link) 'link) (setq found link))))
      found)))

(defun org-chaos--visit (link)
  "Go to where the Org element LINK leads, and leave the report in sight."
  (let ((file (expand-file-name (org-element-property :path link)))
        (search (org-element-property :search-option link)))
    (unless (file-exists-p file) (user-error "There is no %s any more" file))
    (pop-to-buffer (find-file-noselect file)
                   '((display-buffer-reuse-window display-buffer-use-some-window)
                     (inhibit-same-window . t)))
    (widen)
    (push-mark nil t)
    (goto-char (point-min))
    (cond ((not search))
          ((string-match-p "\\`[0-9]+\\'" search)
           (forward-line (1- (string-to-number search)))
           (back-to-indentation))
          (t (let ((org-link-search-must-match-exact-headline t)) (org-link-search search))))
    (when (derived-mode-p 'org-mode) (org-reveal '(4)))))

(defun org-chaos--next-fracture (count &optional reset)
  "Visit the fracture that is COUNT further on, or from the start if RESET."
  (let* ((fractures (org-chaos--fractures))
         (number (+ (if reset 0 org-chaos--fracture-number) count)))
    (when (zerop count) (setq number (max number 1)))
    (unless (<= 1 number (length fractures))
      (user-error (if fractures "No more fractures" "The report has no fracture")))
    (setq org-chaos--fracture-number number)
    (let* ((start (nth (1- number) fractures))
           (link (org-chaos--fracture-link start)))
      (pop-to-buffer (current-buffer))
      (goto-char start)
      (set-window-start nil start)
      (when link (org-chaos--visit link)))))

(provide 'org-chaos-next)
;;; org-chaos-next.el ends here
