# What ktrace is built from. `./bootstrap` installs all of it on Debian and Ubuntu.

# Not CMake's own CUDA support: it does not know the toolkits that pip and conda lay out.
find_program(KT_NVCC nvcc HINTS "$ENV{CUDA_HOME}/bin" PATHS /usr/local/cuda/bin REQUIRED)
file(REAL_PATH "${KT_NVCC}" nvcc)
cmake_path(GET nvcc PARENT_PATH toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
file(GLOB targets "${toolkit}/targets/*-linux")
set(roots ${targets} "${toolkit}" "${toolkit}/extras/CUPTI")
# Headers cached from one toolkit must not meet the compiler of another.
if(KT_LAST_NVCC AND NOT KT_LAST_NVCC STREQUAL nvcc)
  foreach(name KT_CUDA_INCLUDE KT_CUPTI_INCLUDE KT_CUPTI_LIBRARY)
    unset(${name} CACHE)
  endforeach()
endif()
set(KT_LAST_NVCC "${nvcc}" CACHE INTERNAL "")
find_path(KT_CUDA_INCLUDE cuda.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
find_path(KT_CUPTI_INCLUDE cupti.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
find_library(KT_CUPTI_LIBRARY NAMES cupti libcupti.so.13 libcupti.so.12 HINTS ${roots}
             PATH_SUFFIXES lib64 lib REQUIRED)
file(STRINGS "${KT_CUDA_INCLUDE}/cuda.h" version REGEX "^#define CUDA_VERSION [0-9]+")
string(REGEX MATCH "[0-9]+" KT_CUDA_VERSION "${version}")
if(KT_CUDA_VERSION LESS 12040)
  message(FATAL_ERROR "ktrace needs CUDA 12.4 or later, and ${KT_CUDA_INCLUDE} is ${KT_CUDA_VERSION}")
endif()
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE "${KT_CUDA_INCLUDE}" "${KT_CUPTI_INCLUDE}")

# ktrace's own kernels: machine code for each major architecture, and PTX for the oldest, which serves
# GPUs that take no other's machine code, such as Jetson's. CUDA 13 compiles nothing before sm_75.
if(KT_CUDA_VERSION LESS 13000)
  set(KT_EVERY_GPU -arch=all-major -gencode=arch=compute_70,code=compute_70)
else()
  set(KT_EVERY_GPU -arch=all-major -gencode=arch=compute_75,code=compute_75)
endif()

# What nvcc makes does not depend on the options of a build, so a second tree can copy it.
set(KT_NVCC_OUTPUTS_FROM "" CACHE PATH "A finished build whose outputs of nvcc are copied, not made again")

# kt_nvcc(OUTPUT SOURCE FLAG...)
function(kt_nvcc output source)
  if(KT_NVCC_OUTPUTS_FROM)
    file(RELATIVE_PATH path "${PROJECT_BINARY_DIR}" "${output}")
    set(original "${KT_NVCC_OUTPUTS_FROM}/${path}")
    add_custom_command(OUTPUT "${output}" COMMAND ${CMAKE_COMMAND} -E copy "${original}" "${output}"
                       DEPENDS "${original}" VERBATIM)
    return()
  endif()
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET output FILENAME name)
  set(depfile "${CMAKE_CURRENT_BINARY_DIR}/${name}.d")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${KT_NVCC}" -std=c++17 -Wno-deprecated-gpu-targets "-I${PROJECT_SOURCE_DIR}"
            -MD -MF "${depfile}" -o "${output}" "${source}" ${ARGN}
    DEPENDS "${source}"
    DEPFILE "${depfile}"
    VERBATIM)
endfunction()

# Static, because Debian's shared HDF5 needs three dozen more libraries, and the recorder must start
# fast and travel light.
find_path(KT_HDF5_INCLUDE hdf5.h PATH_SUFFIXES hdf5/serial REQUIRED)
find_library(KT_HDF5 NAMES libhdf5_serial.a libhdf5.a PATH_SUFFIXES hdf5/serial REQUIRED)
add_library(hdf5 INTERFACE)
target_include_directories(hdf5 SYSTEM INTERFACE "${KT_HDF5_INCLUDE}")
# HDF5 2 gives that function another parameter unless it is asked for the first version.
target_compile_definitions(hdf5 INTERFACE H5Dread_chunk_vers=1)
target_link_libraries(hdf5 INTERFACE "${KT_HDF5}")
foreach(name sz aec z)
  find_library(KT_STATIC_${name} lib${name}.a REQUIRED)
  target_link_libraries(hdf5 INTERFACE "${KT_STATIC_${name}}")
endforeach()
target_link_libraries(hdf5 INTERFACE m)

# HDF5 1.14 can pick its S3 driver by an environment variable, and for that alone needs curl and
# OpenSSL. ktrace opens only local files, so that driver is made to fail instead.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/hdf5_no_s3.c"
     CONTENT "#include <stdint.h>\nint64_t __wrap_H5FD_ros3_init(void) { return -1; }\n")
add_library(hdf5_no_s3 STATIC "${PROJECT_BINARY_DIR}/hdf5_no_s3.c")
target_link_libraries(hdf5 INTERFACE hdf5_no_s3)
target_link_options(hdf5 INTERFACE LINKER:--wrap=H5FD_ros3_init)

find_path(KT_XXHASH_INCLUDE xxhash.h REQUIRED)
find_library(KT_DEFLATE libdeflate.a REQUIRED)
find_library(KT_IBERTY libiberty.a REQUIRED)
find_library(KT_CJSON cjson REQUIRED)
find_path(KT_CJSON_INCLUDE cjson/cJSON.h REQUIRED)

find_library(KT_DW libdw.a REQUIRED)
find_library(KT_ELF libelf.a REQUIRED)
find_library(KT_ZSTD libzstd.a) # libelf needs it from 0.189 on
add_library(elfutils INTERFACE)
target_link_libraries(elfutils INTERFACE
  "${KT_DW}" "${KT_ELF}" "${KT_STATIC_z}" $<$<BOOL:${KT_ZSTD}>:${KT_ZSTD}>)

# Only the header: the library is loaded at run time, where there is one.
file(GLOB llvm /usr/lib/llvm-*/include)
find_path(KT_CLANG_INCLUDE clang-c/Index.h HINTS ${llvm} REQUIRED)
add_library(clang_headers INTERFACE)
target_include_directories(clang_headers SYSTEM INTERFACE "${KT_CLANG_INCLUDE}")
