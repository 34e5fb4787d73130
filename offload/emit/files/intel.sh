#!/bin/sh
# Builds @name with the Intel FPGA SDK for OpenCL. README.md describes the steps.
set -eu
cd "$(dirname "$0")"

case "${1:-}" in
    host)     ${CXX:-g++} -std=c++14 -O1 -ffp-contract=off ${CXXFLAGS:-} host.cpp -o host ${OPENCL_LIBS:--lOpenCL} ;;
    emulator) aoc -march=emulator @name.cl -o @name.aocx ;;
    report)   aoc -rtl @name.cl -board="${BOARD:?name a board that aoc -list-boards shows}" -report ;;
    hardware) aoc @name.cl -o @name.aocx -board="${BOARD:?name a board that aoc -list-boards shows}" ;;
    *)        echo "usage: $0 host|emulator|report|hardware" >&2; exit 2 ;;
esac
