set(here "${CMAKE_CURRENT_BINARY_DIR}")
kt_nvcc("${here}/sm_90.cubin" kernels.cu -cubin -arch=sm_90)
kt_nvcc("${here}/kernels.ptx" kernels.cu -ptx -arch=compute_75)
kt_embed(kernel_files "${here}" sm_90.cubin kernels.ptx)

# Linked with the stand-in, which has the driver's soname; the library path decides which one runs.
add_executable(scenario scenario.c memory_scenarios.c process_scenarios.c kernel_files.c)
target_compile_options(scenario PRIVATE -Wno-unused-parameter)
target_link_libraries(scenario PRIVATE cuda_headers standin)
set_target_properties(scenario PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${KT_TESTING}")

# Programs that only a real GPU can run. The PTX serves GPUs other than Hopper.
set(programs "")
macro(gpu_program name source)
  kt_nvcc("${KT_TESTING}/${name}" "${source}" ${ARGN})
  list(APPEND programs "${KT_TESTING}/${name}")
endmacro()
gpu_program(blur ../../docs/example/blur.cu -arch=sm_90)
gpu_program(blur-per-thread ../../docs/example/blur.cu -arch=compute_75 --default-stream per-thread)
add_custom_target(gpu_programs ALL DEPENDS ${programs})
