;;; org-chaos-list.el --- The list of projects  -*- lexical-binding: t; -*-

;;; Commentary:

;; A table of all projects, from which to actuate and visit them.

;;; Code:

(require 'tabulated-list)
(require 'org-chaos-run)

(defconst org-chaos--list-buffer "*Chaos projects*" "The name of the list's buffer.")

(defvar-local org-chaos--list-scope nil
  "The folder of notes and the note that the list is about, as arguments.")

(defvar-local org-chaos--list-projects nil
  "An alist from the id of each row to its project.")

(defvar org-chaos-list-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "RET") #'org-chaos-list-visit)
    (define-key map "a" #'org-chaos-list-actuate)
    (define-key map "r" #'org-chaos-list-report)
    (define-key map "k" #'org-chaos-cancel)
    map)
  "The keys of `org-chaos-list-mode'.")

(define-derived-mode org-chaos-list-mode tabulated-list-mode "Chaos"
  "A list of projects.

\\{org-chaos-list-mode-map}"
  (setq tabulated-list-format [("Project" 22 t) ("Done" 5 t :right-align t :pad-right 2)
                               ("Last result" 22 t) ("Note" 18 t) ("Ready" 0 t)]
        tabulated-list-sort-key '("Project"))
  (setq-local revert-buffer-function #'org-chaos--list-refresh)
  (tabulated-list-init-header))

(defun org-chaos--list-row (project)
  "Return the columns for PROJECT."
  (vector (plist-get project :name)
          (format "%d/%d" (plist-get project :done) (plist-get project :criteria))
          (propertize (or (org-string-nw-p (plist-get project :result)) "never run")
                      'face (pcase (plist-get project :verdict)
                              ("held" 'success) ("fractured" 'error) ((or "inconclusive" "stale") 'warning) (_ 'shadow)))
          (file-name-nondirectory (plist-get project :file))
          (if-let* ((reason (plist-get project :reason)))
              (propertize (concat "no: " reason) 'face 'warning)
            "yes")))

(defun org-chaos--list-arguments (&rest own)
  "Return the arguments for a request from the list.  OWN overrides its scope."
  (let ((arguments (org-chaos--around)))
    (cl-loop for (key value) on (append org-chaos--list-scope own) by #'cddr
             do (setq arguments (plist-put arguments key value)))
    arguments))

(defun org-chaos--list-refresh (&rest _)
  "Fill the list anew, if there is one."
  (when-let* ((buffer (get-buffer org-chaos--list-buffer)))
    (org-chaos--ask-async
     "overview" (with-current-buffer buffer (org-chaos--list-arguments)) nil
     (lambda (overview)
       (when (buffer-live-p buffer)
         (with-current-buffer buffer
           (setq org-chaos--list-projects
                 (mapcar (lambda (project)
                           (cons (list (plist-get project :file) (plist-get project :name)) project))
                         (plist-get overview :projects))
                 tabulated-list-entries
                 (mapcar (lambda (row) (list (car row) (org-chaos--list-row (cdr row))))
                         org-chaos--list-projects))
           (tabulated-list-print t)
           (dolist (window (get-buffer-window-list nil nil t))
             (set-window-point window (point)))
           (cond ((plist-get overview :problems)
                  (org-chaos--show-error (string-join (plist-get overview :problems) "\n")))
                 ((null tabulated-list-entries)
                  (message "No project is in %s; see `org-chaos-notes'"
                           (plist-get org-chaos--list-scope :notes))))))))))

(defun org-chaos--list-get (key)
  "Return the value of KEY for the project at point."
  (plist-get (or (cdr (assoc (tabulated-list-get-id) org-chaos--list-projects))
                 (user-error "There is no project on this line"))
             key))

;;;###autoload
(defun org-chaos-list ()
  "List the projects of `org-chaos-notes' and of the current note."
  (interactive)
  (let ((around (org-chaos--around))
        (folder default-directory))
    (pop-to-buffer org-chaos--list-buffer)
    (org-chaos-list-mode)
    (add-hook 'org-chaos-after-actuate-functions #'org-chaos--list-refresh)
    (add-hook 'org-chaos-results-changed-hook #'org-chaos--list-refresh)
    (setq default-directory folder
          org-chaos--list-scope (list :notes (plist-get around :notes) :file (plist-get around :file)
                                      :place (plist-get around :place)))
    (message "%s" (substitute-command-keys "\\[org-chaos-list-visit] visits, \\[org-chaos-list-actuate] actuates, \
\\[org-chaos-list-report] shows the report, \\[org-chaos-cancel] cancels, \\[revert-buffer] refreshes"))
    (org-chaos--list-refresh)))

(defun org-chaos-list-visit ()
  "Visit the project at point in its note."
  (interactive)
  (let ((line (org-chaos--list-get :line))
        (file (org-chaos--list-get :file)))
    (org-chaos--refresh file)
    (find-file-other-window file)
    (widen)
    (goto-char (point-min))
    (forward-line (1- line))
    (org-reveal '(4))))

(defun org-chaos-list-actuate (&optional force)
  "Actuate the project at point.  FORCE is as for `chaos-actuate'."
  (interactive "P")
  (org-chaos--actuate (org-chaos--list-arguments :name (org-chaos--list-get :name)
                                                 :file (org-chaos--list-get :file)
                                                 :force (and force t))))

(defun org-chaos-list-report ()
  "Visit the report of the project at point."
  (interactive)
  (pop-to-buffer (org-chaos--report-buffer
                  (or (org-chaos--list-get :report)
                      (user-error "%s has no report yet" (org-chaos--list-get :name))))))

(provide 'org-chaos-list)
;;; org-chaos-list.el ends here
