add_executable(keel-corpus main.c compare.c)
target_link_libraries(keel-corpus PRIVATE keel_tool keel_sim_static)
set_target_properties(keel-corpus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
