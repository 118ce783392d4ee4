add_executable(ktrace
  arm.c backlog.c command.c cuda_errors.c describe.c diagnosis.c diff.c diff_captures.c diff_runs.c
  doctor.c env.c explain_json.c explain_text.c export.c freed.c generate.c json.c ls.c main.c npy.c
  pack.c recap.c replay.c results.c run.c run_view.c shell.c show.c supervise.c target.c test.c
  why.c)
target_compile_definitions(ktrace PRIVATE KT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ktrace PRIVATE replay)
set_target_properties(ktrace PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${KT_BIN}" INSTALL_RPATH "$ORIGIN/../lib/ktrace")

# Debian ships no static cJSON, so the shared one comes along.
configure_file("${KT_CJSON}" "${KT_LIB}/ktrace/libcjson.so.1" COPYONLY)

add_executable(witness witness.c)
set_target_properties(witness PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KT_LIB}/ktrace")

configure_file(ktraceConfig.cmake "${PROJECT_BINARY_DIR}/share/ktrace/cmake/ktraceConfig.cmake" COPYONLY)

include(profile/sources.cmake)
include(manual/sources.cmake)
add_subdirectory(ui)
