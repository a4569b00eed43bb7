;;; org-chaos.el --- Attack a program at every point where it can fail  -*- lexical-binding: t; -*-

;; Version: 0.1.0
;; Package-Requires: ((emacs "28.1") (epc "0.1.1"))
;; Keywords: tools, outlines

;;; Commentary:

;; Write in an Org note what must stay true of your program.  The
;; command `chaos-actuate' tangles the note, attacks the program, opens
;; the report, and turns each TODO that survived into DONE.
;;
;; All the work is done by the `org-chaos' program.  This package only
;; asks it, and shows the answers.

;;; Code:

(require 'org)
(require 'seq)
(require 'org-chaos-backend)
(require 'ob-chaos)

(defcustom org-chaos-notes nil
  "The folder in which to look for projects by name.
If nil, it is $ORG_CHAOS_NOTES, else notes/ in the current folder, else
the current folder.  The projects of the current note always count."
  :type '(choice (const :tag "The default" nil) directory)
  :group 'org-chaos)

;;;; Finding projects

(defun org-chaos--notes-folder ()
  "Return the folder in which to look for projects."
  (expand-file-name (or org-chaos-notes
                        (org-string-nw-p (getenv "ORG_CHAOS_NOTES"))
                        (if (file-directory-p "notes") "notes" "."))))

(defun org-chaos--projects (place)
  "Return the projects in PLACE, a note or a folder."
  (plist-get (org-chaos--ask "scan" :paths (vector place)) :projects))

(defun org-chaos--own-projects ()
  "Return the projects of the current note, as it is saved."
  (let ((file (buffer-file-name (buffer-base-buffer))))
    (and file (derived-mode-p 'org-mode) (file-exists-p file)
         (org-chaos--projects file))))

(defun org-chaos--name (project)
  "Return the name of PROJECT."
  (plist-get project :name))

(defun org-chaos--read-name ()
  "Ask for the name of a project, and offer the one at point."
  (org-chaos--offer-to-save (buffer-file-name (buffer-base-buffer)))
  (let* ((own (org-chaos--own-projects))
         (line (line-number-at-pos nil t))
         (here (or (seq-find (lambda (project) (<= (plist-get project :line) line))
                             (reverse own))
                   (car own)))
         (names (mapcar #'org-chaos--name
                        (append own (org-chaos--projects (org-chaos--notes-folder)))))
         (completion-ignore-case t))
    (unless names
      (user-error "No project in %s; mark a heading with a BUILD property"
                  (org-chaos--notes-folder)))
    (completing-read (format-prompt "Actuate project" (org-chaos--name here))
                     (delete-dups names) nil t nil nil (org-chaos--name here))))

(defun org-chaos--place-of (name)
  "Return the current note if it has a project called NAME, else the notes folder."
  (if (member-ignore-case name (mapcar #'org-chaos--name (org-chaos--own-projects)))
      (buffer-file-name (buffer-base-buffer))
    (org-chaos--notes-folder)))

;;;; Buffers

(defun org-chaos--offer-to-save (file)
  "Offer to save the Org buffer that visits FILE, if it is modified."
  (when-let* ((buffer (and file (not noninteractive) (find-buffer-visiting file))))
    (with-current-buffer buffer
      (when (and (derived-mode-p 'org-mode)
                 (buffer-modified-p)
                 (y-or-n-p (format "Save %s first? " (buffer-name))))
        (save-buffer)))))

(defun org-chaos--refresh (file)
  "Bring the buffer that visits FILE up to date, unless it is modified."
  (when-let* ((buffer (and file (find-buffer-visiting file))))
    (with-current-buffer buffer
      (unless (or (buffer-modified-p) (verify-visited-file-modtime))
        (revert-buffer t t t)))))

(defun org-chaos--show (results)
  "Show the RESULTS of a run, and return them."
  (let ((remarks (list (plist-get results :summary))))
    (dolist (project (plist-get results :projects))
      (let ((report (plist-get project :report))
            (reason (plist-get project :reason)))
        (org-chaos--refresh (plist-get project :note))
        (org-chaos--refresh report)
        (when (and report (not noninteractive))
          (display-buffer (find-file-noselect report)))
        (when reason
          (push (format "%s is not ready: %s" (org-chaos--name project) reason) remarks))
        (dolist (notice (plist-get project :notices))
          (push notice remarks))))
    (when-let* ((problems (plist-get results :problems)))
      (user-error "%s" (string-join problems "\n")))
    (message "org-chaos: %s" (string-join (nreverse remarks) "\n")))
  results)

;;;; Commands

;;;###autoload
(defun chaos-actuate (project-name)
  "Tangle, test and attack the project PROJECT-NAME, and show its report.
Each criterion that survives becomes DONE.  The run goes on in the
background, where `org-chaos-cancel' can end it.  In batch mode, wait
for it, and return its results as a plist."
  (interactive (list (org-chaos--read-name)))
  (let ((arguments (list :name project-name :notes (org-chaos--place-of project-name))))
    (if noninteractive
        (org-chaos--show (apply #'org-chaos--ask "actuate" arguments))
      (org-chaos--send "actuate" arguments
                       (lambda (answer)
                         (condition-case failure
                             (org-chaos--show (org-chaos--result answer))
                           (user-error (message "org-chaos: %s" (cadr failure))))))
      (message "org-chaos: actuating %s…" project-name))))

(provide 'org-chaos)
;;; org-chaos.el ends here
