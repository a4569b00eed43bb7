;;; org-chaos-backend.el --- The link to the org-chaos program  -*- lexical-binding: t; -*-

;;; Commentary:

;; Starts `org-chaos serve' on demand and talks to it over EPC.  Each
;; request and each answer is one JSON string, because EPC cannot tell
;; false, null and an empty list apart.

;;; Code:

(require 'epc)
(require 'json)
(require 'subr-x)

(defgroup org-chaos nil
  "Attack a program at every point where it can fail, from an Org note."
  :group 'org
  :prefix "org-chaos-")

(defcustom org-chaos-program "org-chaos"
  "The org-chaos program: a name in variable `exec-path', or a file name."
  :type 'string)

(defconst org-chaos--start-patience 30
  "Seconds to wait for the backend to say where it listens.")

(defvar org-chaos--process nil "The backend's process.")
(defvar org-chaos--manager nil "The EPC connection to the backend.")
(defvar org-chaos--token nil "What the backend wants to see in every request.")
(defvar org-chaos--pending nil "A list (CALLBACK) for each unanswered request.")
(defvar org-chaos--mode-line nil "What the backend is doing, for the mode line.")

;;;; Starting and stopping

(defun org-chaos--start ()
  "Start the backend and connect to it."
  (let* ((default-directory (expand-file-name "~/"))
         (program (or (executable-find (if (file-name-directory org-chaos-program)
                                           (expand-file-name org-chaos-program)
                                         org-chaos-program))
                      (user-error "Cannot find %s; install org-chaos with pip, or set `org-chaos-program'"
                                  org-chaos-program)))
         (log (get-buffer-create " *org-chaos backend*"))
         (deadline (+ (float-time) org-chaos--start-patience))
         (greeting "")
         (process (make-process
                   :name "org-chaos" :command (list program "serve")
                   :connection-type 'pipe :noquery t
                   :stderr (make-pipe-process :name "org-chaos log" :buffer log
                                              :noquery t :sentinel #'ignore)
                   :filter (lambda (_ text) (setq greeting (concat greeting text)))
                   :sentinel #'org-chaos--on-exit)))
    (while (and (not (string-suffix-p "\n" greeting))
                (process-live-p process)
                (< (float-time) deadline))
      (accept-process-output process 0.05))
    (unless (string-match "^\\([0-9]+\\) \\([0-9a-f]+\\)$" greeting)
      (delete-process process)
      (accept-process-output nil 0.1)
      (user-error "%s did not start: %s" program
                  (with-current-buffer log (string-trim (buffer-string)))))
    (setq org-chaos--process process
          org-chaos--token (match-string 2 greeting))
    (org-chaos--connect (string-to-number (match-string 1 greeting)))))

(defun org-chaos--connect (port)
  "Connect to the backend at PORT, and ask it for news of its progress."
  (let* ((connection (epc:connect "127.0.0.1" port))
         (address (process-contact (epc:connection-process connection) :local)))
    (setq org-chaos--manager
          (epc:init-epc-layer (make-epc:manager :title "org-chaos" :port port
                                                :connection connection)))
    (epc:define-method org-chaos--manager 'progress #'org-chaos--on-progress)
    (epc:call-deferred org-chaos--manager 'subscribe
                       (list org-chaos--token (aref address (1- (length address)))))))

(defun org-chaos--on-exit (process _event)
  "Fail the requests that PROCESS will never answer."
  (when (and (eq process org-chaos--process) (not (process-live-p process)))
    (epc:stop-epc org-chaos--manager)
    (setq org-chaos--process nil org-chaos--manager nil)
    (dolist (request org-chaos--pending)
      (org-chaos--settle request '(:error "The backend died; the next command starts another")))))

(defun org-chaos--on-progress (text)
  "Show the progress in the JSON string TEXT."
  (let* ((progress (org-chaos--parse text))
         (criteria (plist-get progress :criteria))
         (trials (plist-get progress :trials)))
    (when org-chaos--pending
      (setq org-chaos--mode-line
            (if (zerop (cadr criteria))
                " Chaos…"
              (format " Chaos[%d/%d, %d/%d trials]"
                      (1+ (car criteria)) (cadr criteria) (car trials) (cadr trials))))
      (add-to-list 'mode-line-misc-info '(org-chaos--mode-line org-chaos--mode-line))
      (force-mode-line-update t)))
  nil)

;;;; Requests

(defun org-chaos--parse (text)
  "Return the JSON string TEXT as plists and lists."
  (let ((json-object-type 'plist) (json-array-type 'list) (json-false nil))
    (json-read-from-string text)))

(defun org-chaos--settle (request answer)
  "Hand ANSWER to the callback of REQUEST, once."
  (when (memq request org-chaos--pending)
    (unless (setq org-chaos--pending (remq request org-chaos--pending))
      (setq org-chaos--mode-line nil)
      (force-mode-line-update t))
    (funcall (car request) answer)))

(defun org-chaos--send (method arguments callback)
  "Send METHOD with the plist ARGUMENTS to the backend.
CALLBACK later gets a plist with either :result or :error."
  (unless (process-live-p org-chaos--process)
    (when org-chaos--process
      (org-chaos--on-exit org-chaos--process nil))
    (org-chaos--start))
  (let ((request (list callback))
        (text (json-encode `(:token ,org-chaos--token :method ,method ,@arguments))))
    (push request org-chaos--pending)
    (deferred:nextc
      (epc:call-deferred org-chaos--manager 'request (list (substring-no-properties text)))
      (lambda (answer) (org-chaos--settle request (org-chaos--parse answer))))))

(defun org-chaos--result (answer)
  "Return the result in ANSWER, or signal its error."
  (if (plist-get answer :error)
      (user-error "%s" (plist-get answer :error))
    (plist-get answer :result)))

(defun org-chaos--ask (method &rest arguments)
  "Send METHOD with the plist ARGUMENTS, and wait for its result.
Quitting cancels the work."
  (let (answer)
    (org-chaos--send method arguments (lambda (reply) (setq answer reply)))
    (unwind-protect
        (while (not answer)
          (accept-process-output nil 0.01))
      (unless answer (org-chaos-cancel)))
    (org-chaos--result answer)))

;;;###autoload
(defun org-chaos-cancel ()
  "End whatever org-chaos is running."
  (interactive)
  (when (process-live-p org-chaos--process)
    (org-chaos--send "cancel" nil #'ignore)))

(provide 'org-chaos-backend)
;;; org-chaos-backend.el ends here
