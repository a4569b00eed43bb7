;;; org-chaos-backend.el --- The link to the org-chaos program  -*- lexical-binding: t; -*-

;;; Commentary:

;; Starts `org-chaos serve' on demand and talks to it over EPC.  Each
;; request and each answer is one JSON string, because EPC cannot tell
;; false, null and an empty list apart.

;;; Code:

(require 'cl-lib)
(require 'json)
(require 'org)
(require 'seq)
(require 'subr-x)

;; EPC is loaded with the backend, so that Org works without it.
(declare-function deferred:nextc "ext:deferred")
(declare-function epc:call-deferred "ext:epc")
(declare-function epc:connect "ext:epc")
(declare-function epc:connection-process "ext:epc")
(declare-function epc:define-method "ext:epc")
(declare-function epc:init-epc-layer "ext:epc")
(declare-function epc:stop-epc "ext:epc")
(declare-function make-epc:manager "ext:epc")

(defgroup org-chaos nil
  "Attack a program at every point where it can fail, from an Org note."
  :group 'org
  :prefix "org-chaos-")

(defcustom org-chaos-program "org-chaos"
  "The org-chaos program: a name in variable `exec-path', or a file name."
  :type 'string
  :risky t)

(defconst org-chaos--start-timeout 60
  "Seconds to wait for the backend to say where it listens.")

(defconst org-chaos--max-request (ash 1 23)
  "Bytes in a request.  EPC hangs at 16 MiB, and its quoting can double ours.")

(defconst org-chaos--log " *org-chaos backend*"
  "The buffer that gets the backend's errors.")

(cl-defstruct (org-chaos--request (:constructor org-chaos--make-request) (:copier nil))
  "An unanswered request.  One with a PROGRESS is a run, and shows in the mode line."
  id json callback progress cancelled)

(defvar org-chaos--process nil "The backend's process.")
(defvar org-chaos--manager nil "The EPC connection, once the backend listens.")
(defvar org-chaos--token nil "What the backend wants to see in every request.")
(defvar org-chaos--last-id 0 "The number of the latest request.")
(defvar org-chaos--pending nil "The unanswered requests, oldest first.")
(defvar org-chaos--mode-line nil "What the backend is doing, for the mode line.")
(put 'org-chaos--mode-line 'risky-local-variable t)

;;;; Starting and stopping

(defun org-chaos--start ()
  "Start the backend, and do not wait for it."
  (let* ((default-directory (expand-file-name "~/"))
         (program (or (executable-find (if (file-name-directory org-chaos-program)
                                           (expand-file-name org-chaos-program)
                                         org-chaos-program))
                      (user-error "Cannot find %s; install it with `pip install .' in a clone of org-chaos, \
or set `org-chaos-program' as `org-chaos doctor' says" org-chaos-program)))
         (greeting ""))
    (unless (or (require 'epc nil t)
                ;; Batch mode does not activate packages.
                (and noninteractive (progn (package-activate-all) (require 'epc nil t))))
      (user-error "Cannot find the package epc; install it from MELPA, or as Debian's elpa-epc"))
    (with-current-buffer (get-buffer-create org-chaos--log)
      (erase-buffer))
    (setq org-chaos--process
          (make-process
           :name "org-chaos" :command (list program "serve")
           :connection-type 'pipe :noquery t
           :stderr (make-pipe-process :name "org-chaos log" :buffer org-chaos--log
                                      :noquery t :sentinel #'ignore)
           :filter (lambda (process text)
                     (when (and (eq process org-chaos--process) (not org-chaos--manager))
                       (org-chaos--connect (setq greeting (concat greeting text)))))
           :sentinel (lambda (process _event)
                       (when (and (eq process org-chaos--process) (not (process-live-p process)))
                         (org-chaos--disconnect)))))
    (run-at-time org-chaos--start-timeout nil
                 (lambda (process)
                   (when (and (eq process org-chaos--process) (not org-chaos--manager))
                     (delete-process process)))
                 org-chaos--process)))

(defun org-chaos--connect (greeting)
  "Connect, if GREETING has the port and the token, and send what has waited."
  (when (string-match "^\\([0-9]+\\) \\([0-9a-f]+\\)\n" greeting)
    (setq org-chaos--token (match-string 2 greeting))
    (let* ((port (string-to-number (match-string 1 greeting)))
           (connection (epc:connect "127.0.0.1" port))
           (link (epc:connection-process connection))
           (address (process-contact link :local)))
      (with-current-buffer (process-buffer link)
        (rename-buffer " *org-chaos link*" t)) ; Out of the way of whoever tidies their buffers.
      (setq org-chaos--manager
            (epc:init-epc-layer (make-epc:manager :title "org-chaos" :port port
                                                  :connection connection)))
      (let ((process org-chaos--process))
        (add-function :after (process-sentinel link)
                      (lambda (&rest _) (when (eq process org-chaos--process) (org-chaos--disconnect)))))
      (epc:define-method org-chaos--manager 'progress #'org-chaos--on-progress)
      (let ((waiting (copy-sequence org-chaos--pending)))
        (epc:call-deferred org-chaos--manager 'subscribe
                           (list org-chaos--token (aref address (1- (length address)))))
        (mapc #'org-chaos--transmit waiting)))))

(defun org-chaos--disconnect (&optional answer)
  "Let go of the backend, and give ANSWER, or else an error, to all who wait."
  (let ((process org-chaos--process)
        (manager org-chaos--manager))
    (setq org-chaos--process nil org-chaos--manager nil)
    (when (process-live-p process)
      (ignore-errors (process-send-eof process))) ; It then ends its trials, and itself.
    (if manager
        (epc:stop-epc manager)
      (accept-process-output (get-buffer-process org-chaos--log) 0.1))
    (dolist (request org-chaos--pending)
      (org-chaos--deliver
       request
       (cond (answer)
             (manager '(:error "The backend died; the next command starts another"))
             (t (list :error (format "%s did not start: %s" org-chaos-program
                                     (with-current-buffer (get-buffer-create org-chaos--log)
                                       (string-trim (buffer-string)))))))))))

;;;###autoload
(defun org-chaos-stop ()
  "End the backend, and any run.
The next command starts another, with the environment as it is then."
  (interactive)
  (when org-chaos--process
    (org-chaos--disconnect '(:cancelled t))))

;;;; Progress

(defun org-chaos--on-progress (text)
  "Show the progress in the JSON string TEXT."
  (let* ((news (org-chaos--parse text))
         (request (cl-find (plist-get news :id) org-chaos--pending :key #'org-chaos--request-id)))
    (when (and request (org-chaos--request-progress request))
      (if (plist-get news :found)
          (unless (or noninteractive (active-minibuffer-window))
            (message "org-chaos: 💥 %s" (plist-get news :found)))
        (setf (org-chaos--request-progress request)
              (propertize (plist-get news :text) 'help-echo (plist-get news :doing)))
        (org-chaos--update-mode-line))))
  nil)

(defun org-chaos--runs ()
  "Return each pending request that is a run."
  (seq-filter #'org-chaos--request-progress org-chaos--pending))

(defun org-chaos--update-mode-line ()
  "Show the progress of each run."
  (setq org-chaos--mode-line
        (when-let* ((runs (org-chaos--runs)))
          (concat "Chaos[" (mapconcat #'org-chaos--request-progress runs " | ") "] ")))
  (add-to-list 'mode-line-misc-info '(org-chaos--mode-line org-chaos--mode-line))
  (force-mode-line-update t))

;;;; Requests

(defun org-chaos--parse (text)
  "Return the JSON string TEXT as plists and lists."
  (let ((json-object-type 'plist) (json-array-type 'list) (json-key-type nil)
        (json-false nil) (json-null nil))
    (json-read-from-string text)))

(defun org-chaos--as-unicode (value)
  "Return VALUE with one code point for each character of its strings.
Positions must mean the same to the backend.  A byte that is no
character becomes a surrogate, as in Python."
  (cond ((stringp value)
         (replace-regexp-in-string
          "[^\0-\ud7ff\ue000-\U0010ffff]"
          (lambda (odd) (string (if (>= (aref odd 0) #x3fff80) (+ #xdc00 (logand (aref odd 0) 255)) #xfffd)))
          (string-to-multibyte (substring-no-properties value)) t t))
        ((vectorp value) (vconcat (mapcar #'org-chaos--as-unicode value)))
        ((consp value) (mapcar #'org-chaos--as-unicode value))
        (t value)))

(defun org-chaos--encode (plist)
  "Return PLIST as JSON."
  (let ((json-encoding-pretty-print nil) (json-null nil))
    (replace-regexp-in-string "[\udc80-\udcff]" (lambda (surrogate) (format "\\u%x" (aref surrogate 0)))
                              (json-encode (org-chaos--as-unicode plist)) t t)))

(defun org-chaos--deliver (request answer)
  "Hand ANSWER to the callback of REQUEST, once."
  (when (memq request org-chaos--pending)
    (setq org-chaos--pending (remq request org-chaos--pending))
    (when (org-chaos--request-progress request)
      (org-chaos--update-mode-line))
    ;; The answer may have crossed the wish to cancel.
    (funcall (org-chaos--request-callback request)
             (if (org-chaos--request-cancelled request) '(:cancelled t) answer))))

(defun org-chaos--transmit (request)
  "Put REQUEST on the wire."
  (condition-case nil
      (deferred:nextc
        (epc:call-deferred org-chaos--manager 'request
                           (list (format "{\"token\":\"%s\",%s" org-chaos--token
                                         (substring (org-chaos--request-json request) 1))))
        (lambda (answer) (org-chaos--deliver request (org-chaos--parse answer))))
    (error (org-chaos-stop))))

(defun org-chaos--keywords ()
  "Return `org-todo-keywords', each sequence as the value of a #+TODO: line."
  (let ((sequences (default-value 'org-todo-keywords)))
    (vconcat (mapcar (lambda (sequence) (string-join (cdr sequence) " "))
                     (if (stringp (car sequences)) (list (cons 'sequence sequences)) sequences)))))

(defun org-chaos--send (method arguments callback &optional progress)
  "Send METHOD with the plist ARGUMENTS to the backend, and return the request.
CALLBACK later gets a plist with :result, :error, :cancelled, :consent
or :unsaved, and must not wait for anything.  PROGRESS is the first text
for the mode line, if this is a run."
  (let* ((id (cl-incf org-chaos--last-id))
         (json (org-chaos--encode `(:id ,id :method ,method :keywords ,(org-chaos--keywords) ,@arguments)))
         (request (org-chaos--make-request :id id :json json :callback callback :progress progress)))
    (when (>= (string-bytes json) org-chaos--max-request)
      (user-error "This is too much text for the link to org-chaos; use its command line"))
    (unless (process-live-p org-chaos--process)
      (when org-chaos--process (org-chaos--disconnect))
      (org-chaos--start))
    (setq org-chaos--pending (append org-chaos--pending (list request)))
    (when progress (org-chaos--update-mode-line))
    (when org-chaos--manager (org-chaos--transmit request))
    request))

(defun org-chaos--wait (method arguments &optional progress)
  "Return the answer to METHOD with the plist ARGUMENTS.
Quitting cancels the work.  PROGRESS is as for `org-chaos--send'."
  (let* ((answer nil)
         (request (org-chaos--send method arguments (lambda (reply) (setq answer reply)) progress)))
    (unwind-protect
        (while (not answer)
          (accept-process-output nil 0.01))
      (unless answer (org-chaos--cancel (list request))))
    answer))

(defun org-chaos--cancel (requests)
  "Tell the backend to give up REQUESTS."
  (dolist (request requests)
    (setf (org-chaos--request-cancelled request) t))
  (when (process-live-p org-chaos--process)
    (org-chaos--send "cancel" (list :ids (vconcat (mapcar #'org-chaos--request-id requests)))
                     #'ignore)))

;;;###autoload
(defun org-chaos-cancel ()
  "End whatever org-chaos is running.
It gets no report and marks nothing."
  (interactive)
  (if (org-chaos--runs)
      (org-chaos--cancel (org-chaos--runs))
    (message "org-chaos: nothing is running")))

(provide 'org-chaos-backend)
;;; org-chaos-backend.el ends here
