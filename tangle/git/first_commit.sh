set -e
git config --global user.name Diarist
git config --global user.email diarist@example.org
git config --global maintenance.auto false
git init --quiet --initial-branch main diary
echo Monday > diary/today.txt
git -C diary add today.txt
git -C diary commit --quiet --message Monday
echo Tuesday > diary/today.txt
