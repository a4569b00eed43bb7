;;; org-chaos-skill.el --- Skills, which trigger themselves  -*- lexical-binding: t; -*-

;;; Commentary:

;; A skill watches notes and acts when its moment has come.  It gets a
;; CONTEXT, a plist with a :file and a :line.  `org-chaos-skill-mode'
;; adds the :event, which is `save' or `todo'.

;;; Code:

(require 'org-chaos-run)

(defvar org-chaos-skills nil
  "The skills, each (NAME . PLIST), highest priority first.")

;;;###autoload
(cl-defun org-chaos-defskill (name &key (priority 0) trigger neuro symbolic contexts)
  "Register the skill NAME, in place of any of that name, and return NAME.
Skills with a higher PRIORITY, a number, are offered an event first.

TRIGGER gets a context, and returns non-nil if the skill is to act.
SYMBOLIC then gets that value, and acts.  NEURO gets a context, and
returns a prompt for a language model; `org-chaos-skill-prompt' shows it.
CONTEXTS, if given, gets the context of each event, and returns those
that TRIGGER is to see in its place."
  (declare (indent 1))
  (unless (and (numberp priority) trigger)
    (error "The skill %s needs a :trigger, and a number as its :priority" name))
  (setq org-chaos-skills
        (seq-sort-by (lambda (skill) (plist-get (cdr skill) :priority)) #'>
                     (append (assoc-delete-all name org-chaos-skills)
                             `((,name :priority ,priority :trigger ,trigger :neuro ,neuro
                                      :symbolic ,symbolic :contexts ,contexts)))))
  name)

;;;; Offering events

(defun org-chaos--context ()
  "Return the context at point."
  (list :file (buffer-file-name (buffer-base-buffer)) :line (line-number-at-pos nil t)))

(defun org-chaos--run-skills (context)
  "Offer CONTEXT to each skill in turn.  One that fails does not stop the others."
  (pcase-dolist (`(,name . ,skill) org-chaos-skills)
    (condition-case failure
        (dolist (own (funcall (or (plist-get skill :contexts) #'list) context))
          (save-current-buffer
            (when-let* ((value (funcall (plist-get skill :trigger) own))
                        (act (plist-get skill :symbolic))
                        (org-chaos--automatic t))
              (funcall act value))))
      (error (message "%s: %s" name (error-message-string failure))))))

(defun org-chaos--on-event (event)
  "Offer EVENT in the current note to the skills, once its command is over."
  (when (and (derived-mode-p 'org-mode) (buffer-file-name (buffer-base-buffer))
             (not org-chaos--own-write) (not org-chaos--automatic))
    (let ((buffer (current-buffer))
          (context (append (org-chaos--context) (list :event event))))
      (if noninteractive
          (org-chaos--run-skills context)
        (org-chaos--defer (lambda ()
                            (when (buffer-live-p buffer)
                              (with-current-buffer buffer (org-chaos--run-skills context)))))))))

(defun org-chaos--on-save ()
  "Offer a save to the skills."
  (org-chaos--on-event 'save))

(defun org-chaos--on-todo ()
  "Offer the change of a TODO keyword to the skills."
  (org-chaos--on-event 'todo))

;;;###autoload
(define-minor-mode org-chaos-skill-mode
  "Offer each save of a note, and each TODO change, to `org-chaos-skills'."
  :global t
  :group 'org-chaos
  (let ((change (if org-chaos-skill-mode #'add-hook #'remove-hook)))
    (funcall change 'after-save-hook #'org-chaos--on-save)
    (funcall change 'org-after-todo-state-change-hook #'org-chaos--on-todo)))

;;;###autoload
(defun org-chaos-skill-prompt ()
  "Show and copy the prompt of the first skill that has one for point."
  (interactive)
  (org-chaos--show-prompt
   (or (seq-some (lambda (skill) (funcall (or (plist-get (cdr skill) :neuro) #'ignore) (org-chaos--context)))
                 org-chaos-skills)
       (user-error "No skill has a prompt here; go to a project"))))

;;;; The chaos skill

(defun org-chaos--ask-about (method context)
  "Return the result of METHOD for CONTEXT, or nil if no note can be there."
  (when-let* ((file (plist-get context :file))
              (file (and (not (file-remote-p file)) (expand-file-name file))))
    (let ((buffer (find-buffer-visiting file)))
      (when (or buffer (file-regular-p file))
        (org-chaos--ask method (list :file file :line (plist-get context :line)
                                     :buffers (org-chaos--texts buffer file)))))))

;;;###autoload
(defun trigger-skill-chaos (context)
  "Return the name of the project at CONTEXT if it is ready for Phase E.
CONTEXT is a plist with a :file and a :line.  Nothing is run: the
project's TEST is the first step of `chaos-actuate'."
  (org-chaos--ask-about "ready" context))

;;;###autoload
(defun neuro-skill-chaos (context)
  "Return the review prompt for the project at CONTEXT, or nil if there is none.
It also asks for draft experiments for untested criteria.  Nothing is sent."
  (org-chaos--ask-about "project-prompt" context))

(defvar-local org-chaos--was-note nil
  "Non-nil if the buffer may have held a project at the last event.")

(defun org-chaos--changed-projects (context)
  "Return a context for each project in the note of CONTEXT that is news.
That is one that has become ready, or whose blocks have changed."
  (let ((was-note org-chaos--was-note))
    (setq org-chaos--was-note (org-chaos--may-be-note-p))
    ;; The backend must also see a note that has just lost its last project.
    (when (or was-note org-chaos--was-note)
      (mapcar (lambda (line) (plist-put (copy-sequence context) :line line))
              ;; The last comes first, since marking a project moves the lines below it.
              (reverse (org-chaos--ask-about "news" context))))))

(org-chaos-defskill :skill-chaos
  :priority 50
  :trigger #'trigger-skill-chaos
  :neuro #'neuro-skill-chaos
  :symbolic #'chaos-actuate
  :contexts #'org-chaos--changed-projects)

(provide 'org-chaos-skill)
;;; org-chaos-skill.el ends here
