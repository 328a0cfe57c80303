#!/bin/bash
# packages_installed_by.sh INSTALLED MAKE...: runs make with stand-ins for the package tools, as on
# a machine that has only the packages INSTALLED. Prints those that it would install.
set -euo pipefail
export HAVE=$1 LOG=$PWD/log
shift

cat >dpkg-query <<'END'
#!/bin/sh
case " $HAVE " in *" $4 "*) echo installed ;; esac
END
cat >apt-get <<'END'
#!/bin/sh
echo "$@" >>"$LOG"
END
cat >sudo <<'END'
#!/bin/sh
exec "$@"
END
chmod +x dpkg-query apt-get sudo

: >"$LOG"
PATH=$PWD:$PATH "$@" >/dev/null
sed -n 's/.*recommends //p' "$LOG"
