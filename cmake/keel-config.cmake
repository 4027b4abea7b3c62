# For find_package(keel). It defines keel::keel, the shared library, and keel::keel_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/keel-targets.cmake)
