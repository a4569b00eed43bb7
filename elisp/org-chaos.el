;;; org-chaos.el --- Attack a program at every point where it can fail  -*- lexical-binding: t; -*-

;; Version: 0.1.0
;; Package-Requires: ((emacs "28.1") (epc "0.1.1"))
;; Keywords: tools, outlines

;;; Commentary:

;; Write in an Org note what must stay true of your program.  The
;; command `chaos-actuate' tangles the note, attacks the program, opens
;; the report, and turns each TODO that survived into DONE.  With
;; `org-chaos-skill-mode', that happens when a project becomes ready.
;; `org-chaos-command-map' has the other commands.
;;
;; All the work is done by the `org-chaos' program.  This package only
;; asks it, and shows the answers.

;;; Code:

(require 'ob-chaos)
(require 'org-chaos-draft)
(require 'org-chaos-list)
(require 'org-chaos-review)
(require 'org-chaos-run)
(require 'org-chaos-skill)

(defvar org-chaos-command-map
  (let ((map (make-sparse-keymap)))
    (define-key map "a" #'chaos-actuate)
    (define-key map "c" #'org-chaos-actuate-criterion)
    (define-key map "d" #'org-chaos-draft)
    (define-key map "g" #'org-chaos-rerun)
    (define-key map "k" #'org-chaos-cancel)
    (define-key map "l" #'org-chaos-list)
    (define-key map "r" #'org-chaos-replay)
    (define-key map "f" #'org-chaos-keep-fracture)
    (define-key map "v" #'org-chaos-review)
    map)
  "The commands of org-chaos, to be put on a prefix key of your choice.")

(provide 'org-chaos)
;;; org-chaos.el ends here
