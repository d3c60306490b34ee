#!/bin/sh
# Installs an operator package that ascendc-ops built. The package is the archive at the end of this file.
set -eu
vendor=@VENDOR@
usage="Usage: $0 [--install-path=ABSOLUTE_FOLDER] [--quiet]"

fail() {
  printf '%s\n' "${0##*/}: $1" >&2
  exit 1
}

chosen=
for option; do
  case $option in
    --install-path=/*) chosen=${option#*=} ;;
    --install-path*) fail "--install-path takes an absolute path, as in --install-path=$PWD/opp." ;;
    --quiet | --) ;;
    --help | -h) printf '%s\n' "$usage" && exit ;;
    *) fail "$option is not an option. $usage" ;;
  esac
done
root=${chosen:-${ASCEND_CUSTOM_OPP_PATH:-${ASCEND_OPP_PATH:-}}}
case $root in
  "") fail 'There is nowhere to install. Give --install-path, or run this under `ascendc run`.' ;;
  *:*) fail "$root is a list of folders, or has a colon in its name. Name one folder with --install-path." ;;
  /*) ;;
  *) root=$PWD/$root ;;
esac
target=$root/vendors/$vendor
library=op_api/lib/libcust_opapi.so
ops=op_impl/ai_core/tbe/ascendc
if [ -d "$root/built-in" ] || { [ -f "$target/$library" ] && ! grep -q ascendc_aclnn_ "$target/$library"; }; then
  fail "$root holds ops for a card, and this package cannot run on one. Name another folder with --install-path."
fi

# The package is unpacked first, so that a damaged one changes nothing. Then each part is renamed into place, since a
# running program may have the old library mapped.
mkdir -p "$target"
new=$(mktemp -d "$target/.installing-XXXXXX")
trap 'rm -rf "$new"' EXIT
trap 'exit 1' HUP INT TERM
tail -n +@ARCHIVE_LINE@ "$0" | tar -xzof - -C "$new" || fail "The package is damaged, or the disk is full."
mkdir -p "$target/op_api/lib" "$target/op_api/include" "$target/${ops%/*}"
[ ! -e "$target/$ops" ] || mv "$target/$ops" "$new/old"
mv "$new/$ops" "$target/$ops"
mv -f "$new/$library" "$target/$library"
for header in "$target"/op_api/include/aclnn_*.h; do
  if grep -qsF @GENERATED@ "$header"; then rm "$header"; fi
done
mv -f "$new"/op_api/include/* "$target/op_api/include"

if [ -z "$chosen" ]; then
  config=$root/vendors/config.ini
  touch "$config"
  others=$(sed -n 's/^load_priority=//p' "$config" | tr , '\n' | grep -vxF -e "$vendor" -e '' || true)
  printf '%s\n' "load_priority=$vendor${others:+
}$others" | paste -sd, - > "$new/config.ini"
  sed '/^load_priority=/d' "$config" >> "$new/config.ini"
  mv -f "$new/config.ini" "$config"
fi
printf '%s\n' "Installed in $target."
if [ -n "$chosen${ASCEND_CUSTOM_OPP_PATH:-}" ]; then
  quoted="'$(printf '%s' "$target" | sed "s/'/'\\\\''/g")'"
  mkdir -p "$target/bin"
  cat > "$target/bin/set_env.bash" << END
export ASCEND_CUSTOM_OPP_PATH=$quoted\${ASCEND_CUSTOM_OPP_PATH:+:\$ASCEND_CUSTOM_OPP_PATH}
export LD_LIBRARY_PATH=$quoted/op_api/lib\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
END
  printf '%s\n' "To let programs find it: source $quoted/bin/set_env.bash"
fi
exit 0
