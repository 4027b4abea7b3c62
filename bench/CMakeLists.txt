# Only `make bench` builds these: they need CUDA, which keel itself never does.
find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cuda_driver)
  message(STATUS "Leaving out the benchmark: install the CUDA toolkit")
  return()
endif()

set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -O3 -arch=sm_90)
add_custom_command(OUTPUT twins.cubin DEPENDS twins.cu
                   COMMAND ${nvcc} -cubin ${CMAKE_CURRENT_SOURCE_DIR}/twins.cu -o twins.cubin)
add_custom_command(OUTPUT first_result DEPENDS first_result.cu
                   COMMAND ${nvcc} ${CMAKE_CURRENT_SOURCE_DIR}/first_result.cu -o first_result)

add_executable(keel-bench EXCLUDE_FROM_ALL main.c kernels.c first_result.c side_keel.c side_cuda.c)
target_compile_definitions(keel-bench PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                              BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(keel-bench PRIVATE keel_static CUDA::cuda_driver)

add_custom_target(bench DEPENDS twins.cubin first_result)
add_dependencies(bench keel-bench keel)
