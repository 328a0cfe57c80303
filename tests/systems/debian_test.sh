#!/bin/bash
# The README's two commands pass on Debian 12, 13 and unstable, from a minimal installation.
# shellcheck source=tests/systems/trees.sh
. "$SOURCE_DIR/tests/systems/trees.sh"

for suite in ${SUITES:-bookworm trixie sid}; do
	debian_tree "$suite" "$suite"
	copy_sources "$suite"
	for goal in demo test; do
		in_tree "$suite" make --jobs="$(nproc)" --output-sync --keep-going CFLAGS='-O2 -g -Werror' deps $goal
	done
done
