# With the objects of the command, so that a harness can run whole commands in its own process.
add_executable(fuzz code.c edit_hdf5.c edit_journal.c edits.c main.c stored.c typed.c
               $<TARGET_OBJECTS:ktrace>)
add_dependencies(fuzz ktrace)
target_compile_definitions(fuzz PRIVATE "KT_SOURCE=\"${PROJECT_SOURCE_DIR}\"")
get_target_property(libraries ktrace LINK_LIBRARIES)
target_link_libraries(fuzz PRIVATE ${libraries} hdf5)
target_link_options(fuzz PRIVATE LINKER:--wrap=main $<TARGET_PROPERTY:ktrace,LINK_OPTIONS>)
set_target_properties(fuzz PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${KT_TESTING}" INSTALL_RPATH "$ORIGIN/../lib/ktrace")

if(KTRACE_FUZZ)
  target_compile_definitions(fuzz PRIVATE KT_LIBFUZZER)
  # -fsanitize=fuzzer would bring a third main().
  execute_process(COMMAND "${CMAKE_C_COMPILER}" --print-runtime-dir OUTPUT_VARIABLE runtime
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_library(KT_LIBFUZZER NAMES clang_rt.fuzzer_no_main "clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}"
               HINTS "${runtime}" "${runtime}/../linux" REQUIRED)
  target_link_libraries(fuzz PRIVATE "${KT_LIBFUZZER}" stdc++)
endif()
