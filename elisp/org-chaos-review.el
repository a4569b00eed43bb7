;;; org-chaos-review.el --- Reviewing a design  -*- lexical-binding: t; -*-

;;; Commentary:

;; A review runs the proposal's own models.  It uses a language model
;; only if the user names one, or carries the prompt to one by hand.

;;; Code:

(require 'org-chaos-ask)

(defcustom org-chaos-review-llm nil
  "The language model for `org-chaos-review', by its name in the `llm' program.
It is sent the proposal and the project's design documents.  If nil,
nothing is sent anywhere."
  :type '(choice (const :tag "None" nil) string)
  :risky t
  :group 'org-chaos)

(defcustom org-chaos-review-lens "pressure"
  "How a language model is to attack a proposal."
  :type '(choice (const :tag "Pressure: look for breaking traces" "pressure")
                 (const :tag "Stress: a premortem" "stress"))
  :safe (lambda (lens) (member lens '("pressure" "stress")))
  :group 'org-chaos)

(defvar-local org-chaos--first-answer nil
  "A reply that may need a second pass.  It is never an approval.")

(defun org-chaos--proposal (whole)
  "Return the arguments for the region, the subtree at point, or the WHOLE buffer."
  `(:whole ,(and whole t)
           :region ,(and (not whole) (use-region-p)
                         (vector (line-number-at-pos (region-beginning) t)
                                 (line-number-at-pos (1- (region-end)) t)))
           :lens ,org-chaos-review-lens
           ,@(org-chaos--here (cond ((derived-mode-p 'org-mode) ".org")
                                    ((derived-mode-p 'markdown-mode 'markdown-ts-mode) ".md")
                                    (t ".txt")))))

(defun org-chaos--review-mode ()
  "Show a review, which is there to be read and not to be run."
  (org-mode)
  (visual-line-mode)
  (outline-show-all)
  (view-mode))

(defun org-chaos--review (arguments)
  "Review what the plist ARGUMENTS name, and show the result."
  (let ((folder default-directory)
        (buffer (current-buffer)))
    (org-chaos--ask-async "review" arguments "reviewing"
                          (lambda (review)
                            (when (buffer-live-p buffer)
                              (with-current-buffer buffer
                                (setq org-chaos--first-answer
                                      (and (not org-chaos--first-answer) (/= (plist-get review :status) 0)
                                           (plist-get arguments :answer)))))
                            (org-chaos--display "*Chaos review*" (plist-get review :text)
                                                #'org-chaos--review-mode folder)
                            review))))

;;;###autoload
(defun org-chaos-review (&optional whole)
  "Review the design in the region, or else in the subtree at point.
The buffer may be Org, Markdown or text.  With WHOLE, the prefix
argument, or where there is no heading, review all of it.  See
`org-chaos-review-llm' and `org-chaos-review-lens'.

The review goes on in the background.  In batch mode, wait for it, and
return a plist with its :text and its :status."
  (interactive "P")
  (org-chaos--review `(:llm ,(org-string-nw-p org-chaos-review-llm) ,@(org-chaos--proposal whole))))

;;;###autoload
(defun org-chaos-review-prompt (&optional whole)
  "Show and copy what `org-chaos-review' would ask a language model.
Give the reply to `org-chaos-review-answer'.  WHOLE is as for those."
  (interactive "P")
  (setq org-chaos--first-answer nil)
  (org-chaos--ask-async "prompt" (org-chaos--proposal whole) nil #'org-chaos--show-prompt))

;;;###autoload
(defun org-chaos-review-answer (answer &optional whole)
  "Review the design at point with ANSWER, a language model's reply to its prompt.
Interactively, that is the latest kill or the clipboard.  If the review
asks for a second pass, give that reply to this command too.  WHOLE is
as for `org-chaos-review'."
  (interactive (list (current-kill 0) current-prefix-arg))
  (org-chaos--review `(:answer ,(string-join (delete-dups (delq nil (list org-chaos--first-answer answer))) "\n")
                               ,@(org-chaos--proposal whole))))

(provide 'org-chaos-review)
;;; org-chaos-review.el ends here
