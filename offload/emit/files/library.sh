#!/bin/sh
# Builds lib@name.a, and links ./example against it.
set -e
cd "$(dirname "$0")"
${CC:-cc} -std=gnu11 -O2 -fPIC $CFLAGS -c ./@name-entry.c -o ./@name-entry.o
rm -f lib@name.a
${AR:-ar} rcs lib@name.a ./@name.o ./@name-entry.o
${CC:-cc} -std=gnu11 -O2 $CFLAGS example.c lib@name.a -pthread -lm -o example
