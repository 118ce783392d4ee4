# The public library of include/ktrace. The commands link the same code statically, as `api`.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(api_objects OBJECT ${sources})
target_compile_definitions(api_objects PRIVATE KT_VERSION="${PROJECT_VERSION}")
target_link_libraries(api_objects PRIVATE cuda_headers)

add_library(api STATIC $<TARGET_OBJECTS:api_objects>)
target_link_libraries(api PUBLIC replay)

# The linker takes only the files of `replay` that are called. Those must not need elfutils, whose
# static libraries have thread-local variables of a kind that no shared library can hold.
add_library(ktrace_api SHARED shared/load.c $<TARGET_OBJECTS:api_objects>)
target_link_libraries(ktrace_api PRIVATE replay)
# shared/load.c explains --wrap. With nodelete, dlclose() cannot unmap the code of a helper thread
# that is still ending, or of HDF5's destructors for thread-local data.
target_link_options(ktrace_api PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  LINKER:--wrap=stdout,--wrap=stderr LINKER:-z,nodelete LINKER:-z,defs)
set_target_properties(ktrace_api PROPERTIES
  OUTPUT_NAME ktrace-api SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${KT_LIB}"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
