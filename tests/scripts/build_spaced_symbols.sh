#!/bin/bash
# Builds ./app with the functions f0 to f99 from 0x1000 on: 8 bytes each, and 8 bytes apart.
set -euo pipefail
for i in {0..99}; do
	echo ".type f$i, @function; f$i: .zero 8"
	echo ".size f$i, 8; label$i: .zero 8"
done >f.s
gcc -shared -nostdlib -Wl,-Ttext=1000 f.s -o app
