#!/bin/bash
# Builds ./app with main on line 1, and 2,000 lines of a function that the linker discards.
set -euo pipefail
{
	echo 'int main(void) { return 0; } int sum; void unused(void) {'
	seq -f 'sum += %g;' 2000
	echo '}'
} >a.c
gcc -g -fPIE -pie -ffunction-sections -Wl,--gc-sections a.c -o app
