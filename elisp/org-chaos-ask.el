;;; org-chaos-ask.el --- Asking the backend, and asking the user  -*- lexical-binding: t; -*-

;;; Commentary:

;; What all commands share: telling the backend where point is, showing
;; its errors, and consent.  The backend runs nothing that was not agreed
;; to.  It answers with a question, and the request is then sent again
;; with the digests of what the user saw.

;;; Code:

(require 'org)
(require 'org-src)
(require 'org-chaos-backend)

(declare-function dired-get-filename "dired")

(defcustom org-chaos-notes nil
  "The folder in which to look for projects by name.
If nil, it is $ORG_CHAOS_NOTES, else notes/ in the current folder, else
the current folder.  The projects of the current note always count."
  :type '(choice (const :tag "The default" nil) directory)
  :group 'org-chaos)

(defcustom org-chaos-jobs nil
  "How many trials run at once.  If nil, as many as there are cores."
  :type '(choice (const :tag "All cores" nil) natnum)
  :group 'org-chaos)

(defcustom org-chaos-unconfined nil
  "Whether to run commands even where the system cannot confine them."
  :type 'boolean
  :risky t
  :group 'org-chaos)

(defcustom org-chaos-ask-about-save t
  "Whether to ask before saving a project's modified buffers for a run.
If nil, they are saved without a question."
  :type 'boolean
  :group 'org-chaos)

(defvar org-chaos--automatic nil
  "Non-nil while a skill acts, which is never consent by itself.")

;;;; Where point is

(defun org-chaos--file ()
  "Return the file of the current buffer, if it has one on this machine."
  (let ((file (buffer-file-name (buffer-base-buffer))))
    (and file (not (file-remote-p file)) file)))

(defun org-chaos--text (file)
  "Return the current buffer, called FILE, as the backend wants it."
  (save-restriction
    (widen)
    (list :file file :text (buffer-substring-no-properties (point-min) (point-max)))))

(defun org-chaos--texts (buffer file)
  "Return the :buffers of a request that has only BUFFER, if any, called FILE."
  (and buffer (with-current-buffer buffer (vector (org-chaos--text file)))))

(defun org-chaos--matches-p (regexp)
  "Return non-nil if REGEXP, in any letter case, is anywhere in the buffer."
  (let ((case-fold-search t))
    (org-with-point-at 1 (save-match-data (re-search-forward regexp nil t)))))

(defun org-chaos--may-be-note-p ()
  "Return non-nil if the buffer is worth showing to the backend."
  (and (derived-mode-p 'org-mode) (org-chaos--file)
       (org-chaos--matches-p "^\\*+ +BUILD \\|:BUILD:\\|#\\+\\(?:PROPERTY: *\\)?BUILD\\|#\\+SETUPFILE:")))

(defun org-chaos--here (&optional extension)
  "Return the arguments for point and the buffer's text, saved or not.
A buffer without a file gets a name that ends in EXTENSION, or .org."
  (when (file-remote-p default-directory)
    (user-error "Cannot use org-chaos in the remote folder %s" default-directory))
  (let ((file (or (org-chaos--file) (expand-file-name (concat "unsaved" (or extension ".org"))))))
    (list :file file :line (line-number-at-pos nil t) :buffers (org-chaos--texts (current-buffer) file))))

(defun org-chaos--open-notes ()
  "Return the buffers that visit what may be a note."
  (seq-filter (lambda (buffer) (with-current-buffer buffer (and buffer-file-name (org-chaos--may-be-note-p))))
              (buffer-list)))

(defun org-chaos--unsaved-notes (&optional own)
  "Return the notes that differ from their files, as the backend wants them.
The buffer OWN counts as one, whatever it holds."
  (mapcan (lambda (buffer)
            (with-current-buffer buffer
              (when (or (buffer-modified-p) (and (eq buffer own) (not (file-exists-p buffer-file-name))))
                (list (org-chaos--text buffer-file-name)))))
          (seq-uniq (append (and own (list own)) (org-chaos--open-notes)))))

(defun org-chaos--origin ()
  "Return a marker for the place in a note that this buffer stands for, if any."
  (cond ((derived-mode-p 'org-agenda-mode) (or (org-get-at-bol 'org-hd-marker) (org-get-at-bol 'org-marker)))
        ((org-src-edit-buffer-p) org-src--beg-marker)))

(defun org-chaos--around ()
  "Return the arguments for point, the folder of notes, and the unsaved notes."
  (let ((origin (org-chaos--origin)))
    (if (and origin (marker-buffer origin))
        (org-with-point-at origin (org-chaos--around))
      (let* ((file (and (derived-mode-p 'org-mode) (org-chaos--file)))
             (notes (or org-chaos-notes (org-string-nw-p (getenv "ORG_CHAOS_NOTES"))))
             (is-remote (file-remote-p default-directory))
             (default-directory (if is-remote "~/" default-directory))
             (entry (and (not is-remote) (derived-mode-p 'dired-mode) (dired-get-filename nil t))))
        (list :file file :line (line-number-at-pos nil t)
              :place (and (not is-remote) (expand-file-name (or (org-chaos--file) entry ".")))
              :notes (expand-file-name (or notes (if (file-directory-p "notes") "notes" ".")))
              :has_notes (and notes t)
              :open_notes (vconcat (mapcar #'buffer-file-name (org-chaos--open-notes)))
              :buffers (vconcat (org-chaos--unsaved-notes
                                 (and file (or (buffer-base-buffer) (current-buffer))))))))))

;;;; Showing text

(defun org-chaos--show-buffer (buffer)
  "Have BUFFER in a window, and leave the user where they are."
  (unless (get-buffer-window buffer)
    (display-buffer buffer '(nil (inhibit-same-window . t)))))

(defun org-chaos--display (name text mode &optional folder)
  "Show TEXT in the buffer NAME, in MODE and FOLDER."
  (with-current-buffer (get-buffer-create name)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (insert text))
    (goto-char (point-min))
    (setq default-directory (or folder (expand-file-name "~/")))
    (funcall mode)
    (set-buffer-modified-p nil)
    (org-chaos--show-buffer (current-buffer))))

(defun org-chaos--show-prompt (prompt)
  "Show PROMPT, and put it on the kill ring."
  (kill-new prompt)
  (org-chaos--display "*Chaos prompt*" prompt #'special-mode)
  (message "The prompt is on the kill ring; nothing was sent"))

(defun org-chaos--show-error (text)
  "Show the error TEXT.  Mistakes in files get a buffer, for `next-error'."
  (when (string-match-p "^[^\n]+:[0-9]+: .*\n" text)
    (org-chaos--display "*Chaos problems*" (concat text "\n") #'compilation-mode))
  (message "org-chaos: %s" text))

;;;; Consent

(defun org-chaos--confirm (text)
  "Show TEXT, and return non-nil if the user agrees to run it."
  (if noninteractive
      (ignore-errors (yes-or-no-p (concat text "\nRun this on your system? ")))
    (save-window-excursion
      (org-chaos--display "*Chaos consent*" text #'special-mode)
      (pop-to-buffer "*Chaos consent*") ; The minibuffer scrolls the window that was selected.
      (setq-local font-lock-defaults '((("^\\* .*" . 'bold)) t)
                  truncate-lines nil
                  truncate-partial-width-windows nil
                  word-wrap t)
      (font-lock-mode)
      (unwind-protect
          (let ((use-dialog-box nil)     ; It would cover the text, and keep it from scrolling.
                (use-short-answers nil)) ; The question may come while the user is typing.
            (yes-or-no-p (format "Run this on your system%s? "
                                 (if (pos-visible-in-window-p (point-max))
                                     ""
                                   (substitute-command-keys " (\\[scroll-other-window] shows more)")))))
        (kill-buffer "*Chaos consent*")))))

(defun org-chaos--policy ()
  "Return what decides about consent for a request that is made now.
A script that calls a command in batch mode has given its consent."
  (if (and noninteractive (not org-chaos--automatic))
      'given
    (default-value 'org-confirm-babel-evaluate)))

(defun org-chaos--must-ask-p (question policy)
  "Return non-nil if QUESTION is for the user, under POLICY.
That is from `org-chaos--policy'; a local value in the note beats it."
  (let* ((note (find-buffer-visiting (plist-get question :file)))
         (ask (cond ((eq policy 'given) nil)
                    ((and note (local-variable-p 'org-confirm-babel-evaluate note))
                     (buffer-local-value 'org-confirm-babel-evaluate note))
                    (t policy))))
    (if (functionp ask)
        (with-current-buffer (or note (current-buffer))
          (with-demoted-errors "org-confirm-babel-evaluate: %S"
            (setq ask (funcall ask "chaos" (plist-get question :text))))
          ask)
      ask)))

(defun org-chaos--grant (question ask arguments)
  "Return ARGUMENTS with a yes to QUESTION.
If ASK, get it from the user or signal; only such a yes is remembered."
  (when (and ask (not (org-chaos--confirm (plist-get question :text))))
    (user-error "Nothing was run"))
  (thread-first (copy-sequence arguments)
                (plist-put :granted (vconcat (plist-get question :digests)))
                (plist-put :lasting (and ask t))))

;;;; Asking the backend

(defun org-chaos--result (answer)
  "Return the result in ANSWER, or signal its error."
  (cond ((plist-get answer :cancelled) (user-error "The run was cancelled"))
        ((plist-get answer :error) (user-error "%s" (plist-get answer :error)))
        (t (plist-get answer :result))))

(defun org-chaos--with-options (arguments)
  "Return ARGUMENTS and the user's options for a run."
  `(:jobs ,org-chaos-jobs :unconfined ,(and org-chaos-unconfined t) ,@arguments))

(defun org-chaos--ask (method arguments &optional progress)
  "Wait for the result of METHOD with the plist ARGUMENTS.
PROGRESS is the first text for the mode line, if this is a run."
  (let (answer question)
    (setq arguments (org-chaos--with-options arguments))
    (while (setq answer (org-chaos--wait method arguments progress)
                 question (plist-get answer :consent))
      (setq arguments (org-chaos--grant question (org-chaos--must-ask-p question (org-chaos--policy))
                                        arguments)))
    (org-chaos--result answer)))

(defun org-chaos--defer (function &optional needs-user)
  "Call FUNCTION outside the current command, and show its errors.
If it NEEDS-USER, wait until the minibuffer is free."
  (run-at-time (if (and needs-user (active-minibuffer-window)) 0.5 0) nil
               (lambda ()
                 (if (and needs-user (active-minibuffer-window))
                     (org-chaos--defer function t)
                   (condition-case failure
                       (let ((inhibit-quit nil)) (funcall function))
                     (user-error (org-chaos--show-error (error-message-string failure)))
                     (quit (message "org-chaos: quit")))))))

(defun org-chaos--unsaved-files ()
  "Return each file of which a run would miss what is unsaved."
  (vconcat (mapcan (lambda (buffer)
                     (with-current-buffer buffer
                       (and buffer-file-name (buffer-modified-p) (org-chaos--file)
                            (not (org-chaos--may-be-note-p))
                            (not (and (derived-mode-p 'org-mode) (org-chaos--matches-p "^[ \t]*#\\+begin_src +chaos")))
                            (list buffer-file-name))))
                   (buffer-list))))

(defun org-chaos--ask-async (method arguments progress callback)
  "Send METHOD with the plist ARGUMENTS, and later call CALLBACK with its result.
In batch mode, wait, and return what CALLBACK returns.  PROGRESS is as
for `org-chaos--ask'."
  (if noninteractive
      (funcall callback (org-chaos--ask method arguments progress))
    (org-chaos--send-consented
     method `(:unsaved ,(and progress (not org-chaos--automatic) (org-chaos--unsaved-files))
                       ,@(org-chaos--with-options arguments))
     progress callback (org-chaos--policy))
    nil))

(defun org-chaos--save (files arguments)
  "Offer to save FILES, and return ARGUMENTS without that question."
  (let ((use-dialog-box nil) (last-nonmenu-event t)) ; In a timer, Emacs would take it for a click, and show a menu.
    (save-some-buffers (not org-chaos-ask-about-save) (lambda () (member buffer-file-name files))))
  (plist-put (copy-sequence arguments) :unsaved nil))

(defun org-chaos--send-consented (method arguments progress callback policy)
  "Send METHOD, and send it again if it gets the consent that POLICY wants.
ARGUMENTS, PROGRESS and CALLBACK are as for `org-chaos--ask-async'."
  (org-chaos--send
   method arguments
   (lambda (answer)
     (let* ((question (plist-get answer :consent))
            (unsaved (plist-get answer :unsaved))
            (ask (and question (org-chaos--must-ask-p question policy)))
            (again (lambda ()
                     (org-chaos--send-consented method
                                                (if unsaved
                                                    (org-chaos--save unsaved arguments)
                                                  (org-chaos--grant question ask arguments))
                                                progress callback policy))))
       (cond ((or ask unsaved) (org-chaos--defer again 'needs-user))
             (question (funcall again))
             (t (org-chaos--defer (lambda () (funcall callback (org-chaos--result answer))))))))
   progress))

(provide 'org-chaos-ask)
;;; org-chaos-ask.el ends here
