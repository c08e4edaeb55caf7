#!/bin/sh
# numba reads a cache only from a folder that it can write to, so the image's is copied to one.
set -eu
trap '' HUP # a reload is ignored until the daemon listens for it
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/compiled/." "$NUMBA_CACHE_DIR"
exec gafcast "$@"
