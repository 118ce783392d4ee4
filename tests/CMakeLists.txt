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
set(long_modules source_styles source source_builds processes capture ui_page source_names json_data
    on_fault crash ui_actions)

set(selection "not gpu")
if(KTRACE_SANITIZE)
  string(APPEND selection " and not compiler_bound")
endif()

find_program(KT_PYTHON python3 REQUIRED)
file(GLOB modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/e2e" CONFIGURE_DEPENDS e2e/test_*.py)
foreach(module IN LISTS modules)
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name "${module}")
  if(NOT name MATCHES "^gpu_")
    add_test(NAME e2e.${name} COMMAND "${KT_PYTHON}" -m pytest -q -m "${selection}" "e2e/${module}"
             --build "${PROJECT_BINARY_DIR}" WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
endforeach()
set(cost 1000)
foreach(name IN LISTS long_modules)
  set_tests_properties(e2e.${name} PROPERTIES COST ${cost})
  math(EXPR cost "${cost} - 10")
endforeach()
add_test(NAME gpu COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run-gpu" "${PROJECT_BINARY_DIR}")
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "PYTHON=${KT_PYTHON}")
