# The SPIR-V front end takes its enumerants from Khronos' headers, and its messages take their names.
find_path(SPIRV_HEADERS spirv/unified1/spirv.h HINTS ENV CPATH)
if(NOT SPIRV_HEADERS)
  message(STATUS "Leaving out the SPIR-V front end: install spirv-headers")
  get_target_property(sources keel_objects SOURCES)
  list(FILTER sources EXCLUDE REGEX /src/front/spirv/)
  set_target_properties(keel_objects PROPERTIES SOURCES "${sources}")
  return()
endif()

set(enumerant "^ *Spv((Op|BuiltIn|StorageClass)[A-Za-z0-9]+) = ([0-9]+),$")
file(STRINGS ${SPIRV_HEADERS}/spirv/unified1/spirv.h names REGEX ${enumerant})
list(TRANSFORM names REPLACE ${enumerant} "\" \\3:\\1\"\n")
string(JOIN "" names ${names})
file(CONFIGURE OUTPUT spirv/spirv_names.inc CONTENT "${names}")

target_include_directories(keel_objects SYSTEM PRIVATE ${SPIRV_HEADERS} ${PROJECT_BINARY_DIR}/spirv)
set_source_files_properties(src/runtime/module_source.c PROPERTIES COMPILE_DEFINITIONS KEEL_SPIRV)
