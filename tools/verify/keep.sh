#!/bin/sh
# A compiler launcher: keep.sh [LAUNCHER...] NVCC ARGUMENT... -o OBJECT
# Has nvcc keep its intermediate files in OBJECT.keep, so that two sources with one name cannot clash.

object='' own_folder='' previous='' saw_nvcc=''
for argument in "$@"; do
  shift
  case ${saw_nvcc}${argument##*/} in
    # sccache runs nvcc's steps itself, and after a hit on one of them keeps wrong or missing files.
    sccache) continue ;;
    nvcc*) saw_nvcc=/ ;;
  esac
  set -- "$@" "$argument"
  case $previous in
    -o | --output-file) object=$argument ;;
    --keep-dir | -keep-dir) own_folder=$argument ;;
  esac
  case $argument in
    --keep | -keep | --save-temps | -save-temps) own_folder=${own_folder:-.} ;;
    --keep-dir=* | -keep-dir=*) own_folder=${argument#*=} ;;
  esac
  previous=$argument
done
[ -n "$object" ] || exec "$@"

kept=$object.keep
rm -rf "$kept.old"
[ ! -d "$kept" ] || mv "$kept" "$kept.old"
mkdir -p "$kept" || exit

compile() {
  if [ -z "$own_folder" ]; then
    "$@" --keep --keep-dir "$kept"
    return
  fi
  # The project keeps these files itself, so they stay where it wants them.
  stem=$(basename "$object" .o)
  rm -f "$own_folder/${stem%.*}.fatbin"
  "$@" --keep || return
  cp "$own_folder/${stem%.*}".* "$kept" 2> /dev/null || true
}

nvcc_ran() {
  set -- "$kept"/*.fatbin
  [ -f "$1" ]
}

compile "$@" || exit
if ! nvcc_ran; then
  # A compiler cache gave the object, and holds none of the files.
  if cksum < "$object" | cmp -s - "$kept.old/object.cksum"; then
    rm -rf "$kept"
    exec mv "$kept.old" "$kept"
  fi
  # The cache has just repeated the compiler's warnings.
  messages=$(compile env CCACHE_DISABLE=1 "$@" 2>&1) || {
    printf '%s\n' "$messages" >&2
    exit 1
  }
fi
! nvcc_ran || cksum < "$object" > "$kept/object.cksum"
# Most of the bytes, and the gate reads none of them.
rm -rf "$kept.old" "$kept"/*.cpp1.ii "$kept"/*.cudafe1.cpp "$kept"/*.cudafe1.gpu "$kept"/*.fatbin.c
