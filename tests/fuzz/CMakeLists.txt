# The differential fuzzer; see docs/fuzzing.md.
add_library(fuzz_parts STATIC choices.c coverage.c cuda.c program.c ptx.c ptx_forms.c trial.c wgsl.c wgsl_forms.c)
target_link_libraries(fuzz_parts PUBLIC keel_sim_static)
add_executable(keel-fuzz main.c)
target_link_libraries(keel-fuzz PRIVATE fuzz_parts)
set_target_properties(keel-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
target_link_libraries(fuzz_test PRIVATE fuzz_parts)
