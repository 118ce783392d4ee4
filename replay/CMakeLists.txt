# What a generated project is given: the templates, and the engine that ktrace-worker runs.
file(GLOB shipped RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS templates/* engine/* project/*)
foreach(module util/base util/error util/files util/log util/numbers util/progress util/utf8
               util/values cuda/driver cuda/symbols format/cuda_arrays format/tensor
               format/tensor_place)
  list(APPEND shipped common/${module}.c common/${module}.h)
endforeach()
kt_embed(kt_project_files "${PROJECT_SOURCE_DIR}" ${shipped} common/util/digest.h common/format/schema.h)
# And cJSON, which a machine with a GPU often lacks.
configure_file("${KT_CJSON}" cjson/libcjson.so.1 COPYONLY)
configure_file("${KT_CJSON_INCLUDE}/cjson/cJSON.h" cjson/cJSON.h COPYONLY)
kt_embed(kt_cjson_files "${CMAKE_CURRENT_BINARY_DIR}/cjson" cJSON.h libcjson.so.1)

# nvcc's own flag reaches only the machine code. What -Xptxas gives is also stored beside the PTX, for
# the driver's compiler, and without it the sanitizer cannot use the patches that come from there.
kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/patches.fatbin" access/patches.cu -fatbin ${KT_EVERY_GPU}
        --compile-as-tools-patch -Xptxas --compile-as-tools-patch)
kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/collect_kernel.fatbin" access/collect_kernel.cu -fatbin ${KT_EVERY_GPU})
kt_embed(kt_access_files "${CMAKE_CURRENT_BINARY_DIR}" patches.fatbin collect_kernel.fatbin)

# The Python that compiles Triton's kernels, for --with and for generated projects.
file(GLOB triton_files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/triton" CONFIGURE_DEPENDS triton/*.py)
kt_embed(kt_triton_files "${CMAKE_CURRENT_SOURCE_DIR}/triton" ${triton_files})
kt_embed(kt_tune_files "${CMAKE_CURRENT_SOURCE_DIR}/tune" optimiser.py)

kt_folders(objects engine access challenge check recording worker code suite tune buildsystems source generate project)
target_link_libraries(replay_source PRIVATE clang_headers)
target_link_libraries(replay_generate PRIVATE clang_headers)
add_library(replay STATIC ${objects} kt_project_files.c kt_cjson_files.c kt_access_files.c
  kt_triton_files.c kt_tune_files.c)
target_link_libraries(replay PUBLIC read elfutils "${KT_CJSON}")
target_compile_definitions(replay_worker PRIVATE KT_VERSION="${PROJECT_VERSION}")

add_executable(ktrace-worker worker_main.c)
target_link_libraries(ktrace-worker PRIVATE replay)
set_target_properties(ktrace-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KT_LIB}/ktrace")
