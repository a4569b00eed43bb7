set -e
read -r last < last
echo $((last + 1)) > "last.new$CHAOS_COPY"
mv "last.new$CHAOS_COPY" last
echo $((last + 1))
