enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)

# The stand-in is never built with sanitizers, so that generated projects can load it too.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
add_library(standin SHARED
  activity.c cupti.c driver.c edits.c executables.c graphs.c kernels.cpp launches.c libraries.c
  memory.c modules.c pace.c queue.c sanitizer.c streams.c textures.c transfers.c triton.c work.c
  own_kernels/digest_kernel.c own_kernels/node_kernel.c own_kernels/scan_kernel.c
  own_kernels/collect_kernel.c own_kernels/watch_kernel.c
  ../../common/util/base.c ../../common/util/digest.c)
target_compile_options(standin PRIVATE
  -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${KTRACE_WERROR}>:-Werror>)
# sanitizer.c supplies the functions that this makes the kernels call.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS
  "-fsanitize=thread;--param=tsan-distinguish-volatile=1;--param=tsan-instrument-func-entry-exit=0")
target_link_libraries(standin PRIVATE cuda_headers)
target_link_options(standin PRIVATE LINKER:-Bsymbolic)
set_target_properties(standin PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY "${KT_TESTING}/standin")

add_library(standin_runtime STATIC runtime.c)
target_compile_options(standin_runtime PRIVATE
  -g0 -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${KTRACE_WERROR}>:-Werror>)
target_link_libraries(standin_runtime PUBLIC cuda_headers standin stdc++ m)

math(EXPR major "${KT_CUDA_VERSION} / 1000")
add_custom_command(TARGET standin POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 "${KT_TESTING}/standin/libcupti.so.${major}"
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 "${KT_TESTING}/standin/libsanitizer-public.so")
