#!/bin/sh
# Builds @name with Vitis. README.md describes the steps.
set -eu
cd "$(dirname "$0")"
compile="${CXX:-g++} -std=c++14 -ffp-contract=off ${CXXFLAGS:-}"

case "${1:-}" in
    csim)
        headers="${HLS_INCLUDE:-${XILINX_HLS:?set HLS_INCLUDE to the folder of ap_int.h}/include}"
        $compile -isystem "$headers" @name.cpp testbench.cpp -o testbench -pthread
        ./testbench ;;
    csynth)
        for kernel in @kernels; do v++ -c --mode hls --config "$kernel.cfg" --work_dir "$kernel"; done ;;
    cosim)
        for kernel in @kernels; do vitis-run --mode hls --cosim --config "$kernel.cfg" --work_dir "$kernel"; done ;;
    host)
        $compile -O1 host.cpp -o host ${OPENCL_LIBS:--lOpenCL} ;;
    hw_emu|hw)
        objects=""
        for kernel in @kernels; do
            v++ -c -t "$1" --platform "${PLATFORM:?name a Vitis platform}" -k "$kernel" @name.cpp -o "$kernel.xo"
            objects="$objects $kernel.xo"
        done
        v++ -l -t "$1" --platform "$PLATFORM" $objects -o @name.link.xclbin
        v++ -p -t "$1" --platform "$PLATFORM" @name.link.xclbin -o @name.xclbin ;;
    *)
        echo "usage: $0 csim|csynth|cosim|host|hw_emu|hw" >&2; exit 2 ;;
esac
