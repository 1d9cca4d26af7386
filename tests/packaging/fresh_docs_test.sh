#!/bin/bash
# Compares each committed page with the one that the build made from it.
set -euo pipefail

status=0
for page in fresh/docs/*; do
  diff -u "${page#fresh/}" "$page" && continue
  echo "${page#fresh/} is stale. To refresh it, run: scripts/update-docs" >&2
  status=1
done
exit "$status"
