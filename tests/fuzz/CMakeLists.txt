# The fuzzers; see docs/fuzzing.md.
add_library(fuzz_parts STATIC choices.c coverage.c cuda.c program.c ptx.c ptx_forms.c trial.c wgsl.c wgsl_forms.c)
target_link_libraries(fuzz_parts PUBLIC keel_sim_static)
add_executable(keel-fuzz main.c)
target_link_libraries(keel-fuzz PRIVATE fuzz_parts)
set_target_properties(keel-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
target_link_libraries(fuzz_test PRIVATE fuzz_parts)

if(KEEL_LIBFUZZER)
  add_executable(keel-fuzz-parsers parsers.c)
  target_link_libraries(keel-fuzz-parsers PRIVATE keel_tool keel_static)
  target_link_options(keel-fuzz-parsers PRIVATE -fsanitize=fuzzer)
  set_target_properties(keel-fuzz-parsers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
endif()
