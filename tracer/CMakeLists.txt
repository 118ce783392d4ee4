kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/watch_kernel.fatbin" watch/watch_kernel.cu -fatbin ${KT_EVERY_GPU})
kt_embed(kt_watch_kernel_files "${CMAKE_CURRENT_BINARY_DIR}" watch_kernel.fatbin)
kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/digest_kernel.fatbin" modes/digest_kernel.cu -fatbin ${KT_EVERY_GPU})
kt_embed(kt_digest_kernel_files "${CMAKE_CURRENT_BINARY_DIR}" digest_kernel.fatbin)
kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/node_kernel.fatbin" graphs/node_kernel.cu -fatbin ${KT_EVERY_GPU})
kt_embed(kt_node_kernel_files "${CMAKE_CURRENT_BINARY_DIR}" node_kernel.fatbin)

set(folders core registry context capture watch modes trace graphs)
kt_folders(objects ${folders})
list(TRANSFORM folders PREPEND tracer_ OUTPUT_VARIABLE parts)
add_library(injected SHARED init.c control.c ${objects}
  kt_watch_kernel_files.c kt_digest_kernel_files.c kt_node_kernel_files.c)
set_target_properties(${parts} PROPERTIES C_VISIBILITY_PRESET hidden)
# libc is named first because it has ldexp() too, so that the library does not need libm.
target_link_libraries(injected PRIVATE c core)
set_target_properties(injected PROPERTIES
  OUTPUT_NAME ktrace LIBRARY_OUTPUT_DIRECTORY "${KT_LIB}" C_VISIBILITY_PRESET hidden
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# Inlining across files makes the launch path compact: see core/thread.h.
include(CheckIPOSupported)
check_ipo_supported(RESULT whole_program)
if(whole_program AND NOT KTRACE_SANITIZE)
  target_sources(injected PRIVATE ../common/util/base.c ../common/util/map.c
    ../common/format/capture.c ../common/format/channel.c)
  set(flags -flto -fno-plt)
  # Without this, a prefetch for writing gets the ring's lines only for reading.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND flags -mprfchw)
  endif()
  foreach(part injected ${parts})
    target_compile_options(${part} PRIVATE ${flags})
  endforeach()
  # Sorting takes the small variables that a launch reads out from between the large ones, so that
  # they share a page.
  target_link_options(injected PRIVATE -flto=auto -fdata-sections LINKER:--sort-section=alignment)
endif()
# The library is never unloaded, because its thread and its exit handler outlive any dlclose().
target_link_options(injected PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:-z,nodelete LINKER:-z,defs)

# The frameworks' adapters are Python, and one C++ file that is compiled where PyTorch is.
file(GLOB adapters CONFIGURE_DEPENDS adapters/*.py adapters/*.cpp adapters/*.h)
foreach(file IN LISTS adapters ITEMS context/adapter_api.h)
  cmake_path(GET file FILENAME name)
  configure_file("${file}" "${KT_LIB}/ktrace/adapters/${name}" COPYONLY)
endforeach()

kt_folders(objects recorder)
add_executable(ktrace-recorder ${objects})
target_link_libraries(ktrace-recorder PRIVATE store symbols)
set_target_properties(ktrace-recorder PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KT_LIB}/ktrace")

# The auditor compiles its own copies of files from common/, because it cannot load a sanitizer.
add_library(nvrtc_audit MODULE
  nvrtc_audit.c
  ../common/util/base.c ../common/util/digest.c ../common/util/error.c ../common/util/files.c)
# An auditor gets its own copy of each library, and a second libpthread would take over the first
# one's signals and robust mutexes.
set_property(TARGET nvrtc_audit PROPERTY LINK_LIBRARIES dl)
target_compile_options(nvrtc_audit PRIVATE -fno-sanitize=all)
target_link_options(nvrtc_audit PRIVATE -fno-sanitize=all LINKER:-z,defs)
set_target_properties(nvrtc_audit PROPERTIES
  OUTPUT_NAME ktrace-nvrtc LIBRARY_OUTPUT_DIRECTORY "${KT_LIB}/ktrace" C_VISIBILITY_PRESET hidden)
