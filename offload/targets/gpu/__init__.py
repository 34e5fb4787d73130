"""The pipeline that CUDA and OpenCL share; `docs/gpu.md` describes it."""
