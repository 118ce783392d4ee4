kt_folders(objects analysis analysis/profile output output/diff output/tune output/why)
add_library(analysis STATIC ${objects})
target_link_libraries(analysis PUBLIC replay symbols)

kt_folders(objects cmd manual ui)
add_library(commands STATIC ${objects}
  process/auditor.c process/cleanup.c process/check_run.c process/find_fault.c process/record.c process/supervise.c
  process/trial.c)
target_link_libraries(commands PUBLIC analysis api)

add_executable(ktrace main.c)
foreach(target ktrace tools_cmd tools_manual tools_ui tools_output)
  target_compile_definitions(${target} PRIVATE KT_VERSION="${PROJECT_VERSION}")
endforeach()
target_link_libraries(ktrace PRIVATE commands)
add_dependencies(ktrace ktrace-worker)
set_target_properties(ktrace PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${KT_BIN}" INSTALL_RPATH "$ORIGIN/../lib/ktrace")

# Debian ships no static cJSON, so the shared one comes along.
configure_file("${KT_CJSON}" "${KT_LIB}/ktrace/libcjson.so.1" COPYONLY)

add_executable(signal-helper process/signal_helper.c)
set_target_properties(signal-helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KT_LIB}/ktrace")

# The stand-in driver of the tests reads this fatbin, so it is not compressed.
kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/trial.fatbin" trial/kernel.cu -fatbin ${KT_EVERY_GPU} --no-compress)
kt_embed(kt_trial_files "${CMAKE_CURRENT_BINARY_DIR}" trial.fatbin)
add_executable(ktrace-trial trial/main.c kt_trial_files.c)
target_link_libraries(ktrace-trial PRIVATE core)
set_target_properties(ktrace-trial PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KT_LIB}/ktrace")

add_subdirectory(python)
add_subdirectory(ui)
