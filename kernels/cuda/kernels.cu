// Every kernel that runs on all GPUs. `make ptx` compiles this to the PTX that the binary carries.
#include "attention.cuh"
#include "elementwise.cuh"
#include "norms.cuh"
#include "packed.cuh"
#include "rows.cuh"
#include "sequences.cuh"
