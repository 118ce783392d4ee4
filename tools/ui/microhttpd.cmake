# libmicrohttpd comes along in lib/ktrace. The system's shared one needs GnuTLS and seven more
# libraries, so ours is linked from the static one, with each TLS function made to fail: the server
# speaks plain HTTP on loopback. It stays a shared library under its own name because it is under
# the LGPL, and so anyone can put another build in its place.
find_path(KT_MICROHTTPD_INCLUDE microhttpd.h REQUIRED)
find_library(KT_MICROHTTPD libmicrohttpd.a REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${KT_MICROHTTPD}")

execute_process(COMMAND "${CMAKE_NM}" --undefined-only "${KT_MICROHTTPD}"
                OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "gnutls_[a-z0-9_]+" functions "${symbols}")
list(REMOVE_DUPLICATES functions)
set(failures "")
foreach(function IN LISTS functions)
  string(APPEND failures "int ${function}(void) { return -1; }\n")
endforeach()

# The archive was compiled for executables, and reaches stderr in a way that works only for a
# variable of the same module.
file(CONFIGURE OUTPUT microhttpd_glue.c CONTENT "${failures}
extern void *__real_stderr;
void *__wrap_stderr;
__attribute__((constructor)) static void copy_stderr(void) { __wrap_stderr = __real_stderr; }
")
add_library(microhttpd SHARED "${CMAKE_CURRENT_BINARY_DIR}/microhttpd_glue.c")
target_include_directories(microhttpd SYSTEM INTERFACE "${KT_MICROHTTPD_INCLUDE}")
target_link_libraries(microhttpd PRIVATE -Wl,--whole-archive "${KT_MICROHTTPD}" -Wl,--no-whole-archive)
target_link_options(microhttpd PRIVATE LINKER:-Bsymbolic,--wrap=stderr)
set_target_properties(microhttpd PROPERTIES
  C_VISIBILITY_PRESET hidden SUFFIX .so.12 LIBRARY_OUTPUT_DIRECTORY "${KT_LIB}/ktrace")
install(TARGETS microhttpd DESTINATION lib/ktrace)
