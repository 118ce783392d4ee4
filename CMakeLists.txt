cmake_minimum_required(VERSION 3.21)
project(ktrace VERSION 0.2.0 LANGUAGES C
  DESCRIPTION "Cut one kernel launch out of a running CUDA program")

option(KTRACE_TESTS "Build the tests and benchmarks" OFF)
option(KTRACE_SANITIZE "Build with ASan and UBSan" OFF)
option(KTRACE_COVERAGE "Count the lines that run, for .ci/coverage.py" OFF)
option(KTRACE_FUZZ "Build for libFuzzer, as tests/fuzz/run does" OFF)
option(KTRACE_WERROR "Make warnings errors" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "ktrace is for Linux")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wno-format-truncation $<$<BOOL:${KTRACE_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(KTRACE_SANITIZE)
  # -O1 compiles much faster than -O2, and optimises away fewer of the accesses that ASan checks.
  # Its reports need only the lines, which is all that -g1 gives.
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # From 13 on, gcc moves locals to a stack of ASan's own, on which it loses their alignment.
  add_compile_options($<$<C_COMPILER_ID:GNU>:--param=asan-use-after-return=0>)
endif()
if(KTRACE_COVERAGE)
  # Where fork() and exec() are built in, gcc writes or resets the counts at each call, which is slow,
  # and unsafe in a child that shares the application's memory.
  set(KT_COVERAGE_OPTIONS --coverage "-include${PROJECT_SOURCE_DIR}/tests/coverage/exit.h"
      -fno-builtin-fork -fno-builtin-execv -fno-builtin-execve -fno-builtin-execvp)
  add_compile_options(${KT_COVERAGE_OPTIONS})
  add_link_options(--coverage)
endif()
if(KTRACE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -Wno-unknown-warning-option)
endif()

include(CheckSymbolExists)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(renameat2 stdio.h KT_GLIBC_IS_RECENT)
if(NOT KT_GLIBC_IS_RECENT)
  message(FATAL_ERROR "ktrace needs glibc 2.28 or later, as in Debian 10, Ubuntu 20.04 and RHEL 8")
endif()
# These are part of libc from glibc 2.34 on.
link_libraries(pthread dl rt)

include(common/dependencies.cmake)
include(common/embed.cmake)
include(common/folders.cmake)

# The build tree has the layout of an installed one, so both can be moved. Libraries that come along
# live in lib/ktrace: `ktrace env` puts lib on the application's library path.
set(KT_BIN "${PROJECT_BINARY_DIR}/bin")
set(KT_LIB "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

add_subdirectory(common)
add_subdirectory(tracer)
add_subdirectory(replay)
add_subdirectory(api)
add_subdirectory(tools)
if(KTRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
# Last, so that the packages hold what every other folder installs.
add_subdirectory(packaging)
