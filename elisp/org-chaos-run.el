;;; org-chaos-run.el --- Actuating, and working on fractures  -*- lexical-binding: t; -*-

;;; Commentary:

;; The commands that run a project, a criterion or a fracture.

;;; Code:

(require 'org-chaos-ask)
(require 'org-chaos-buffer)
(require 'org-chaos-mark)
(require 'org-chaos-source)

(defvar org-chaos-after-actuate-functions nil
  "Functions that get the results of each run, as a plist.
It has the keys of `org-chaos actuate --json', with :summary and :status.")

(defvar org-chaos--last nil
  "The arguments that name what the user has last actuated.")

;;;; Actuating

(defun org-chaos--project (results key)
  "Return the value of KEY for the project in RESULTS."
  (plist-get (car (plist-get results :projects)) key))

(defun org-chaos--actuate (arguments)
  "Actuate what the plist ARGUMENTS name, then publish and show the results."
  (unless org-chaos--automatic
    (setq org-chaos--last (cl-loop for key in '(:name :criterion :file :line :place :notes :has_notes)
                                   append (list key (plist-get arguments key)))))
  (let ((last (and (not org-chaos--automatic) org-chaos--last)))
    (org-chaos--ask-async
     "actuate" arguments "starting"
     (lambda (results)
       (when (and last (eq last org-chaos--last)) ; By name, it is found again after the note is edited.
         (setq org-chaos--last `(:name ,(org-chaos--project results :name)
                                       :file ,(org-chaos--project results :note)
                                       :criterion ,(and (plist-get results :criterion)
                                                        (vconcat (plist-get results :criterion)))
                                       :notes ,(plist-get last :notes))))
       (let ((org-chaos--own-write t))
         (mapc #'org-chaos--refresh (plist-get results :tangled)))
       (if (plist-get results :run)
           (org-chaos--publish (plist-get results :run) (org-chaos--project results :note))
         (org-chaos--show results))))))

(defun org-chaos--version (note)
  "Return a value that is new after each edit of NOTE in Emacs."
  (when-let* ((buffer (org-chaos--refresh note)))
    (list buffer (buffer-chars-modified-tick buffer) (buffer-local-value 'buffer-read-only buffer))))

(defun org-chaos--publish (run note)
  "Have the report of RUN written, and mark NOTE as it is by now."
  (pcase-let* ((version (org-chaos--version note))
               (`(,buffer ,_ ,read-only) version)
               (is-org (and buffer (with-current-buffer buffer (derived-mode-p 'org-mode)))))
    (org-chaos--ask-async
     "publish"
     (list :run run :buffers (org-chaos--texts buffer note)
           :marking (cond (read-only "read-only") (is-org "properties") (t "all")))
     nil
     (lambda (results)
       (if (not (equal version (org-chaos--version note)))
           (org-chaos--publish run note)
         (let* ((edits (plist-get results :edits))
                (keywords (plist-get results :keywords))
                (refused (and (or edits keywords) (with-current-buffer buffer (org-chaos--mark edits keywords)))))
           (if (not keywords)
               (org-chaos--show results)
             (org-chaos--ask-async
              "publish"
              (list :run run :buffers (org-chaos--texts buffer note) :marking "done" :refused (vconcat refused))
              nil #'org-chaos--show))))))))

(defun org-chaos--show (results)
  "Show the RESULTS of a run, and return them."
  (let* ((name (org-chaos--project results :name))
         (reason (org-chaos--project results :reason))
         (report (org-chaos--project results :report))
         (output (org-string-nw-p (plist-get results :output)))
         (remarks (org-chaos--project results :notices)))
    (cond ((and noninteractive output) (push output remarks))
          (output (org-chaos--display "*Chaos tests*" output #'compilation-mode
                                      (file-name-as-directory (org-chaos--project results :path))))
          ((and report (or (not noninteractive) (find-buffer-visiting report)))
           (with-current-buffer (org-chaos--report-buffer report)
             (unless (verify-visited-file-modtime)
               (push "The report's buffer has changes of yours; revert it to see the new report" remarks))
             (setq org-chaos--fracture-number 0 next-error-last-buffer (current-buffer))
             (org-chaos--show-buffer (current-buffer)))))
    (unless noninteractive (org-chaos--check-buffers))
    (run-hook-with-args 'org-chaos-after-actuate-functions results)
    (message "%s" (string-join (cons (if reason
                                         (format "%s is not ready: %s" name reason)
                                       (format "%s: %s" name (plist-get results :summary)))
                                     remarks)
                               "\n")))
  results)

(defun org-chaos--read-name ()
  "Ask for the name of a project, and offer the one here, or else the last."
  (let* ((known (org-chaos--ask "names" (org-chaos--around)))
         (names (plist-get known :names))
         (default (or (plist-get known :default) (and (null (cdr names)) (car names))))
         (completion-ignore-case t))
    (completing-read (format-prompt "Actuate project" default) names nil t nil nil default)))

;;;###autoload
(defun chaos-actuate (project-name &optional force)
  "Tangle, test and attack the project PROJECT-NAME, and show its report.
Each criterion that survives becomes DONE.  The note counts as it is in
its buffer, saved or not.  With FORCE, the prefix argument, tangled
files are overwritten even if they were edited.

The run goes on in the background, where `org-chaos-cancel' can end it.
In batch mode, wait for it, and return its results as a plist."
  (interactive (list (org-chaos--read-name) current-prefix-arg))
  (org-chaos--actuate `(:name ,(format "%s" project-name) :force ,(and force t) ,@(org-chaos--around))))

;;;###autoload
(defun org-chaos-rerun (&optional all)
  "Actuate again what was last actuated, from any buffer.
A result is kept if nothing that it rests on has changed, unless ALL,
the prefix argument, is non-nil.  If nothing was actuated yet, take the
project that this buffer belongs to."
  (interactive "P")
  (let* ((arguments (org-chaos--around))
         (last (or org-chaos--last
                   (list :name (or (plist-get (org-chaos--ask "names" arguments) :default)
                                   (org-chaos--read-name))))))
    (cl-loop for (key value) on last by #'cddr
             do (setq arguments (plist-put arguments key value)))
    (org-chaos--actuate `(:changed ,(not all) ,@arguments))))

(defun org-chaos--around-point ()
  "Return the arguments for a command that works on the Org heading at point."
  (org-chaos--refresh (and (derived-mode-p 'org-mode) (org-chaos--file)))
  (let ((arguments (org-chaos--around)))
    (unless (plist-get arguments :file)
      (user-error "%s is not a saved Org note or report" (buffer-name)))
    arguments))

;;;###autoload
(defun org-chaos-actuate-criterion (&optional force)
  "Actuate only the criterion at point.
The report keeps the other results.  FORCE is as for `chaos-actuate'."
  (interactive "P")
  (org-chaos--actuate `(:force ,(and force t) ,@(org-chaos--around-point))))

;;;; Fractures

;;;###autoload
(defun org-chaos-replay ()
  "Repeat the fracture at point, and open the files as it left them in Dired.
On a criterion in a note, that is its worst fracture.  The folder is
yours to remove."
  (interactive)
  (org-chaos--ask-async "replay" (org-chaos--around-point) "replaying"
                        (lambda (replay)
                          (let ((folder (plist-get replay :folder)))
                            (if (not folder)
                                (org-chaos--display "*Chaos replay*" (plist-get replay :text) #'special-mode)
                              (org-chaos--show-buffer (dired-noselect folder))
                              (message "It breaks again, and leaves these files"))
                            folder))))

;;;###autoload
(defun org-chaos-keep-fracture ()
  "Add the fracture at point to its criterion as a regression block, and go there.
The block tries every point of the fault, so that it can hold after a fix."
  (interactive)
  (let* ((block (org-chaos--ask "keep" (org-chaos--around-point)))
         (file (plist-get block :file))
         (text (plist-get block :text)))
    (pop-to-buffer (or (org-chaos--refresh file) (find-file-noselect file)))
    (widen)
    (push-mark nil t)
    (goto-char (point-min))
    (forward-line (1- (plist-get block :line)))
    (if (string-empty-p text)
        (message "This experiment tries that fracture at every run already")
      (org-chaos--as-one-step (insert (if (bolp) "" "\n") text))
      (search-forward "#+NAME:")
      (beginning-of-line))
    (org-reveal '(4))))

(provide 'org-chaos-run)
;;; org-chaos-run.el ends here
