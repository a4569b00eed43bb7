;;; org-chaos-draft.el --- Drafting an experiment for a criterion  -*- lexical-binding: t; -*-

;;; Commentary:

;; Drafts wait in a buffer of their own.  The note changes only when the
;; user accepts one there.

;;; Code:

(require 'org-chaos-run)

(defcustom org-chaos-draft-llm nil
  "The language model for `org-chaos-draft', by its name in the `llm' program.
It is sent the project's part of the note, and what was seen to run.
If nil, nothing is sent anywhere."
  :type '(choice (const :tag "None" nil) string)
  :risky t
  :group 'org-chaos)

(defvar-local org-chaos--drafts nil
  "The backend's answer that this buffer shows.")

(defvar org-chaos-draft-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "RET") #'org-chaos-draft-accept)
    map)
  "The keys of a buffer of drafts.")

(define-derived-mode org-chaos-draft-mode special-mode "Chaos drafts"
  "Major mode for choosing among the drafts for a criterion."
  (setq header-line-format (substitute-command-keys
                            "\\[org-chaos-draft-accept] adds the draft at point to the note, \\[quit-window] leaves"))
  (setq-local truncate-partial-width-windows nil)
  (visual-line-mode))

(defun org-chaos--drafts-text (found)
  "Return the text for the drafts that were FOUND, each marked with its number."
  (apply #'concat (propertize (plist-get found :title) 'face 'bold) "\n"
         (append (seq-map-indexed
                  (lambda (draft number)
                    (propertize (concat "\n" (plist-get draft :why) "\n"
                                        (propertize (plist-get draft :text) 'face 'org-block) "\n")
                                'org-chaos-draft number))
                  (plist-get found :drafts))
                 (mapcar (lambda (remark) (concat "\n" remark "\n")) (plist-get found :remarks))
                 (unless (or (plist-get found :drafts) (plist-get found :pending))
                   (list (substitute-command-keys
                          "\n\\[universal-argument] \\[org-chaos-draft] watches a command of your choice.\n"))))))

(defun org-chaos--show-drafts (found)
  "Show the drafts that were FOUND, and go on to those of the language model."
  (org-chaos--display "*Chaos drafts*" (org-chaos--drafts-text found) #'org-chaos-draft-mode)
  (with-current-buffer "*Chaos drafts*" (setq org-chaos--drafts found))
  (if (plist-get found :pending)
      (org-chaos--ask-async "draft-vet" (list :run (plist-get found :run) :file (plist-get found :file))
                            "drafting" #'org-chaos--show-drafts)
    ;; The answer may come while the user is typing, so their window stays selected.
    (when (and (plist-get found :drafts) (not noninteractive))
      (message "%s" (substitute-command-keys "To add a draft, go to its window (\\[other-window]) and type RET")))
    found))

;;;###autoload
(defun org-chaos-draft (&optional command setup)
  "Propose experiments for the criterion at point, from a run of the test suite.
With a prefix argument, ask for a COMMAND to watch in their place, and
for a SETUP to run before it.  See also `org-chaos-draft-llm'.

This goes on in the background, and changes nothing until you accept a
draft.  In batch mode, wait, and return a plist with the :drafts."
  (interactive (and current-prefix-arg
                    (list (read-shell-command "Command to watch: ")
                          (read-shell-command "Command that makes its data first (optional): "))))
  (org-chaos--ask-async "draft"
                        `(:command ,command :setup ,(org-string-nw-p setup)
                                   :llm ,(org-string-nw-p org-chaos-draft-llm) ,@(org-chaos--around-point))
                        "drafting" #'org-chaos--show-drafts))

(defun org-chaos-draft-accept ()
  "Put the draft at point, or else the first, under its criterion.
That is one step to undo.  The note is not saved, and nothing is run."
  (interactive nil org-chaos-draft-mode)
  (unless (plist-get org-chaos--drafts :drafts)
    (user-error "There is no draft here"))
  (let* ((file (plist-get org-chaos--drafts :file))
         (note (or (org-chaos--refresh file) (find-file-noselect file)))
         (version (org-chaos--version file))
         (answer (org-chaos--ask "draft-accept"
                                 (list :run (plist-get org-chaos--drafts :run)
                                       :number (or (get-text-property (min (point) (1- (point-max))) 'org-chaos-draft)
                                                   0)
                                       :file file :buffers (org-chaos--texts note file))))
         (edits (plist-get answer :edits)))
    (unless (equal version (org-chaos--version file))
      (user-error "The note has just changed; try again"))
    (with-current-buffer note (org-chaos--as-one-step (org-chaos--apply edits)))
    (quit-window t)
    (pop-to-buffer note)
    (widen)
    (push-mark nil t)
    (goto-char (1+ (caar (last edits))))
    (org-reveal '(4))
    (message "The draft is in the note%s"
             (if-let* ((notice (plist-get answer :notice))) (concat "; " notice) ""))))

(provide 'org-chaos-draft)
;;; org-chaos-draft.el ends here
