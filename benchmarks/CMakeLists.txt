kt_nvcc("${PROJECT_BINARY_DIR}/testing/workload" workload.cu -O2 -arch=all-major)
add_custom_target(benchmark_programs ALL DEPENDS "${PROJECT_BINARY_DIR}/testing/workload")
