find_library(KT_CUNIT cunit REQUIRED)
add_library(unit_main OBJECT main.c)

# The subfolders mirror those of the product. A test is named by its file alone.
file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "^(.*/)?test_(.*)\\.c$" "\\2" name "${source}")
  add_executable(test_${name} "${source}")
  target_link_libraries(test_${name} PRIVATE unit_main analysis "${KT_CUNIT}")
  add_test(NAME unit.${name} COMMAND test_${name})
  set_tests_properties(unit.${name} PROPERTIES TIMEOUT 120)
endforeach()

target_compile_definitions(test_cubin PRIVATE "CUBIN=\"${PROJECT_BINARY_DIR}/tests/apps/sm_90.cubin\"")
add_dependencies(test_cubin scenario)
target_sources(test_gate PRIVATE ../../tracer/capture/gate.c)
target_sources(test_clock PRIVATE ../../tracer/core/clock.c ../../tracer/core/thread.c)
target_link_libraries(test_table_reader PRIVATE hdf5)
target_link_libraries(test_table_writer PRIVATE hdf5)
