set -e
grep -qx -e hello -e goodbye samples/greeting
test "$CHAOS_EXIT" != 0 || grep -qx goodbye samples/greeting
sed -i s/goodbye/again/ samples/design.org
org-chaos tangle samples/design.org
grep -qx again samples/greeting
