"""The pipeline that CUDA and OpenCL share; `docs/internals/gpu.md` describes it."""
