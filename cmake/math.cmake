# The math library is WGSL, which keel's own compiler turns into IR during the build. As an archive,
# keel's objects give that step only the parts that it calls, and none of those needs the library.
add_library(keel_without_math STATIC $<TARGET_OBJECTS:keel_objects>)
add_executable(embed_math cmake/embed_math.c)
target_link_libraries(embed_math PRIVATE keel_without_math m)
set_target_properties(keel_without_math embed_math PROPERTIES ARCHIVE_OUTPUT_DIRECTORY math
                                                              RUNTIME_OUTPUT_DIRECTORY math)

file(GLOB math_sources CONFIGURE_DEPENDS src/opt/math/*.wgsl)
add_custom_command(OUTPUT math/library.c COMMAND embed_math math/library.c ${math_sources}
                   DEPENDS embed_math ${math_sources})
add_library(math_objects OBJECT math/library.c)
target_sources(keel_static PRIVATE $<TARGET_OBJECTS:math_objects>)
target_sources(keel_shared PRIVATE $<TARGET_OBJECTS:math_objects>)
