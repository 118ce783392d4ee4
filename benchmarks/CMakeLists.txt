kt_nvcc("${PROJECT_BINARY_DIR}/testing/workload" workload.cu -O2 -arch=all-major)
add_custom_target(benchmark_programs ALL DEPENDS "${PROJECT_BINARY_DIR}/testing/workload")

add_library(counter MODULE counter.c)
target_link_libraries(counter PRIVATE core)
set_target_properties(counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/testing")
