# Programs for the tests go to testing/, so that bin, lib and testing are all that a machine with a
# GPU needs of a build.
set(KT_TESTING "${PROJECT_BINARY_DIR}/testing")
file(MAKE_DIRECTORY "${KT_TESTING}")

# Only the product's lines are counted.
if(KTRACE_COVERAGE)
  get_directory_property(options COMPILE_OPTIONS)
  list(REMOVE_ITEM options ${KT_COVERAGE_OPTIONS})
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")
endif()

add_subdirectory(standin)
add_subdirectory(apps)
add_subdirectory(unit)
add_subdirectory(fuzz)
add_subdirectory(library)

# The end-to-end modules that take longest, the longest first. ctest starts them in this order, so
# that no core is left to run one alone at the end.
set(long_modules processes capture source_styles source ui_page source_names crash json_data suite
    source_builds on_fault ui_actions bad_input)

# These modules spend most of their time in nvcc or Chromium, which do the same for either build.
# `./bootstrap test` therefore runs them only once, under the sanitizers.
set(tool_bound_modules source_styles source source_builds source_names json_data generate_again
    source_flags source_trees ui_page ui_page_job ui_page_recording ui_actions)

find_program(KT_PYTHON python3 REQUIRED)
function(add_module_test test module selection)
  add_test(NAME ${test} COMMAND "${KT_PYTHON}" -m pytest -q -m "not gpu and ${selection}" "e2e/${module}"
           --build "${PROJECT_BINARY_DIR}" WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${test} PROPERTIES ENVIRONMENT "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1;OPENBLAS_NUM_THREADS=1")
endfunction()

set(usual_tests "not compiler_bound")
if(NOT KTRACE_SANITIZE)
  string(APPEND usual_tests " and not costly")
endif()

file(GLOB modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/e2e" CONFIGURE_DEPENDS e2e/test_*.py)
foreach(module IN LISTS modules)
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name "${module}")
  if(name MATCHES "^gpu_")
    continue()
  endif()
  add_module_test(e2e.${name} ${module} "${usual_tests}")
  file(STRINGS "e2e/${module}" marks REGEX "compiler_bound")
  if(marks AND NOT KTRACE_SANITIZE)
    add_module_test(e2e.${name}.compiler_bound ${module} compiler_bound)
    set_tests_properties(e2e.${name}.compiler_bound PROPERTIES COST 1010)
  endif()
endforeach()
foreach(name IN LISTS tool_bound_modules)
  set_tests_properties(e2e.${name} PROPERTIES LABELS tool_bound)
endforeach()
set(cost 1000)
foreach(name IN LISTS long_modules)
  set_tests_properties(e2e.${name} PROPERTIES COST ${cost})
  math(EXPR cost "${cost} - 10")
endforeach()
add_test(NAME gpu COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run-gpu" "${PROJECT_BINARY_DIR}")
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "PYTHON=${KT_PYTHON}")
