#!/bin/bash
# try_manual_example.sh PREFIX PAGE STATUS COMPILER...: builds the example of a page in section 3
# against the copy under PREFIX. It must print what the page shows, and exit with STATUS.
set -euo pipefail
prefix=$1 page=$2 expected_status=$3
shift 3

without_what_varies() {
	grep -v -e '^[$]' -e '+0x' | sed -E 's/[0-9]+[]})]|0x[0-9A-Fa-f]+|request [0-9]+//g; s/ *$//'
}

# The first display under EXAMPLES is the program, and the others show it running.
rm -f example.c shown
sed '1,/^.Sh EXAMPLES/d; s/\\e/\\/g' "$prefix/share/man/man3/$page.3" | awk '
	/^.Ed/ { file = "" }
	file { print >file }
	/^.Bd/ { file = ++n == 1 ? "example.c" : "shown" }'
without_what_varies <shown >expected
test -s expected

export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
read -ra cflags <<<"$(pkg-config --cflags heaptrace)"
read -ra libs <<<"$(pkg-config --libs heaptrace)"
build=("$@" -O1 -Wall -Wextra -Werror example.c "${cflags[@]}")
"${build[@]}" -DNDEBUG -o release
./release
"${build[@]}" -D_DEBUG "${libs[@]}" -o example

status=0
options=$(sed -n 's/^[$] HEAPTRACE_OPTIONS=\([^ ]*\).*/\1/p' shown)
LD_LIBRARY_PATH=$prefix/lib HEAPTRACE_OPTIONS=$options ./example >printed 2>&1 || status=$?
without_what_varies <printed | diff expected -
test "$status" = "$expected_status" || { echo "The status is $status." >&2 && exit 1; }
