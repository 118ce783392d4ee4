kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/probe.fatbin" capture/probe.cu -fatbin -arch=all-major)
kt_embed(kt_probe_files "${CMAKE_CURRENT_BINARY_DIR}" probe.fatbin)

add_library(injected SHARED
  activity.c allocations.c cache.c clock.c hooks.c kernels.c launch.c link.c locks.c marks.c memory.c
  nvtx.c spawn.c stacks.c streams.c thread.c tracer.c transfers.c
  capture/budget.c capture/contexts.c capture/distinct.c capture/gate.c capture/modules.c
  capture/courier.c capture/filing.c capture/holdings.c capture/prober.c capture/watch.c kt_probe_files.c
  capture/reach.c capture/sifter.c capture/snapshot.c capture/staging.c capture/take.c capture/textures.c
  graphs/executables.c graphs/launches.c graphs/mirror.c graphs/obstacles.c graphs/stepper.c)
# libc first: it has ldexp() too, so libm is not needed.
target_link_libraries(injected PRIVATE c core)
set_target_properties(injected PROPERTIES
  OUTPUT_NAME ktrace LIBRARY_OUTPUT_DIRECTORY "${KT_LIB}" C_VISIBILITY_PRESET hidden
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# Inlining across files makes the launch path compact: see thread.h.
include(CheckIPOSupported)
check_ipo_supported(RESULT whole_program)
if(whole_program AND NOT KTRACE_SANITIZE)
  target_sources(injected PRIVATE ../common/base.c ../common/channel.c)
  target_compile_options(injected PRIVATE -flto -fno-plt)
  target_link_options(injected PRIVATE -flto=auto)
endif()
# nodelete: its thread and exit handler outlive any dlclose().
target_link_options(injected PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:-z,nodelete LINKER:-z,defs)

add_executable(ktrace-recorder
  recorder/captures.c recorder/chunks.c recorder/fingerprints.c recorder/main.c recorder/queue.c recorder/tracing.c
  recorder/trimming.c)
target_link_libraries(ktrace-recorder PRIVATE store)
set_target_properties(ktrace-recorder PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KT_LIB}/ktrace")

# With its own copies of what it needs from common/: a sanitizer cannot live in an auditor.
add_library(nvrtc_audit MODULE
  nvrtc_audit.c ../common/base.c ../common/digest.c ../common/error.c ../common/files.c)
target_compile_options(nvrtc_audit PRIVATE -fno-sanitize=all)
target_link_options(nvrtc_audit PRIVATE -fno-sanitize=all LINKER:-z,defs)
set_target_properties(nvrtc_audit PROPERTIES
  OUTPUT_NAME ktrace-nvrtc LIBRARY_OUTPUT_DIRECTORY "${KT_LIB}/ktrace" C_VISIBILITY_PRESET hidden)
