// All the twins as one cubin.
#include "examples.cu"
#include "features.cu"
