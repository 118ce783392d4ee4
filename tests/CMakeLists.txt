# Programs for the tests go to testing/, so that bin, lib and testing are all that a machine with a
# GPU needs of a build.
set(KT_TESTING "${PROJECT_BINARY_DIR}/testing")
file(MAKE_DIRECTORY "${KT_TESTING}")

add_subdirectory(standin)
add_subdirectory(apps)
add_subdirectory(unit)
add_subdirectory(fuzz)
add_subdirectory(library)

find_program(KT_PYTHON python3 REQUIRED)
file(GLOB modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/e2e" CONFIGURE_DEPENDS e2e/test_*.py)
foreach(module IN LISTS modules)
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name "${module}")
  if(NOT name MATCHES "^gpu_")
    add_test(NAME e2e.${name} COMMAND "${KT_PYTHON}" -m pytest -q -m "not gpu" "e2e/${module}"
             --build "${PROJECT_BINARY_DIR}" WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
endforeach()
add_test(NAME gpu COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run-gpu" "${PROJECT_BINARY_DIR}")
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "PYTHON=${KT_PYTHON}")
