;;; review-tests.el --- Design reviews  -*- lexical-binding: t; -*-

;;; Code:

(require 'support)

(defconst test-proposal "* Checkout
#+name: checkout
| actor | step          | when     | do           |
|-------+---------------+----------+--------------|
| pay   | read the flag |          | seen = paid  |
| pay   | charge card   | not seen | charged += 1 |
| pay   | set the flag  | not seen | paid = True  |

#+begin_src chaos
model  = \"checkout\"
state  = { paid = false, charged = 0 }
fault  = \"retry\"
always = { \"A card is charged at most once\" = \"charged <= 1\" }
#+end_src
* Naming
The shop is called Grüße.
")

(ert-deftest a-review-finds-the-trace-in-the-subtree-without-blocking ()
  (test-in-note test-proposal
    (test-interactively (org-chaos-review) (should-not (get-buffer "*Chaos review*")))
    (should (test-has "💥" (test-text "*Chaos review*")))
    (should (test-has "charge card" (test-text "*Chaos review*")))
    (should (equal (test-text) test-proposal))
    (should (equal (test-files) '("note.org")))))

(ert-deftest a-review-with-no-model-of-either-kind-asks-questions ()
  (test-in-note test-proposal
    (test-go "The shop")
    (should (= (plist-get (org-chaos-review) :status) 3))
    (should (test-has "* Questions for" (test-text "*Chaos review*")))
    (should (= (plist-get (org-chaos-review 'whole) :status) 1))))

(defun test-prompt (&optional whole)
  "Return the prompt for the text at point, or the WHOLE buffer."
  (org-chaos-review-prompt whole)
  (current-kill 0))

(ert-deftest the-prompt-holds-the-markdown-section-the-region-or-all ()
  (test-in-file "plan.md" "# Plan\nzebra\n## Queue\n```\n# comment\n```\n### Deep\nyak\n## Cache\nokapi\n"
    (cl-flet ((animals (prompt) (seq-filter (lambda (word) (test-has word prompt)) '("zebra" "yak" "okapi"))))
      (test-go "# comment")
      (should (equal (animals (test-prompt)) '("yak")))
      (should (equal (animals (test-prompt 'whole)) '("zebra" "yak" "okapi")))
      (let ((transient-mark-mode t))
        (test-go "## Cache\n")
        (set-mark (point-max))
        (should (equal (animals (test-prompt)) '("okapi")))))))

(ert-deftest a-buffer-of-text-needs-no-file-and-a-bad-answer-approves-nothing ()
  (test-in-note ""
    (with-temp-buffer
      (insert "Workers take Grüße from a queue.")
      (should (test-has "Workers take Grüße" (test-prompt)))
      (should-not (equal (test-prompt) (let ((org-chaos-review-lens "stress")) (test-prompt))))
      (should-not (test-has "backend failed" (test-complaint (org-chaos-review-answer "Looks fine to me."))))
      (should-not (get-buffer "*Chaos review*")))))

(ert-deftest both-replies-of-a-chat-go-through-the-gate ()
  (test-in-file "plan.txt" "Every request stores a full copy of the basket, which is kept for ever.\n"
    (let* ((finding '(:quote "Every request stores a full copy of the basket, which is kept for ever."
                      :action "a script posts baskets" :result "the disk fills" :why "Storage has no bound."
                      :how_it_breaks "Storage is never freed." :current_plan "One copy for each request."
                      :steps ["A script posts a basket." "It does so all night." "The disk is full."]
                      :required_shape "Keep one basket for each order." :fix_kind "structural"
                      :severity "major" :lasting :json-false))
           (first (plist-get (org-chaos-review-answer
                              (json-encode `(:language "English" :invariants ["Storage is bounded."]
                                             :soundness "None." :findings [,finding])))
                             :text)))
      (should (string-match "claim with the id \\(\\w+\\)" first))
      (let ((ruling `(:id ,(match-string 1 first) :attempt "I looked for a limit." :stands t :fix_is_structural t)))
        (should (= (plist-get (org-chaos-review-answer (json-encode `(:rulings [,ruling]))) :status) 1)))
      (should (test-has "the disk fills" (test-text "*Chaos review*")))
      (should (test-complaint (org-chaos-review-answer "Fine."))))))

(ert-deftest the-neuro-half-of-the-skill-gives-a-projects-prompt ()
  (test-in-note (concat test-note "** Success Criteria\n*** TODO No order is lost\n* Plain\n")
    (should (test-has "No order is lost" (neuro-skill-chaos (list :file buffer-file-name :line 1))))
    (should-not (neuro-skill-chaos (list :file buffer-file-name :line 19)))
    (org-chaos-skill-prompt)
    (should (test-has "No order is lost" (test-text "*Chaos prompt*")))
    (should (equal (test-files) '("note.org")))))

(ert-deftest a-model-needs-no-consent-and-its-regression-block-holds-after-the-fix ()
  (test-in-note (string-replace "* Checkout\n" "* Shop :BUILD:\n:PROPERTIES:\n:PROJECT_PATH: .\n:END:\n** TODO Once\n"
                                test-proposal)
    (setq org-confirm-babel-evaluate t)
    (test-interactively (chaos-actuate "Shop"))
    (test-go "Once")
    (org-chaos-replay)
    (should (test-has "breaks again" (test-text "*Chaos replay*")))
    (test-replace "fault" "# fault")
    (org-chaos-keep-fracture)
    (test-replace "charged += 1" "charged = 1")
    (test-interactively (chaos-actuate "Shop"))
    (should (and (test-has "#+NAME: regression-") (test-has "** DONE Once") (not test-questions)))))

;;; review-tests.el ends here
