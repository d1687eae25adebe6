#!/bin/sh
# A compiler launcher: keep.sh NVCC ARGUMENT... -o OBJECT
# Has nvcc keep its intermediate files in OBJECT.keep, so that two sources with one name cannot clash.

object='' own_folder='' previous=''
for argument in "$@"; do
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

if [ -n "$own_folder" ]; then
  # The project keeps these files itself, so they stay where it wants them.
  "$@" --keep || exit
  stem=$(basename "$object" .o)
  cp "$own_folder/${stem%.*}".* "$kept" 2> /dev/null
else
  "$@" --keep --keep-dir "$kept" || exit
fi

set -- "$kept"/*.fatbin
if [ -f "$1" ] || [ ! -d "$kept.old" ]; then
  # Most of the bytes, and the gate reads none of them.
  rm -rf "$kept.old" "$kept"/*.cpp1.ii "$kept"/*.cudafe1.cpp "$kept"/*.cudafe1.gpu "$kept"/*.fatbin.c
else
  # A compiler cache ran no compiler. The earlier files may still be this object's, which the gate checks.
  rm -rf "$kept"
  mv "$kept.old" "$kept"
fi
