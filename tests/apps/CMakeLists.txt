set(here "${CMAKE_CURRENT_BINARY_DIR}")
kt_nvcc("${here}/sm_90.cubin" kernels.cu -cubin -arch=sm_90)
kt_nvcc("${here}/kernels.ptx" kernels.cu -ptx -arch=compute_75)
kt_embed(kernel_files "${here}" sm_90.cubin kernels.ptx)

# Linked with the stand-in, which has the driver's soname; the library path decides which one runs.
file(GLOB scenarios CONFIGURE_DEPENDS *_scenarios.c)
add_executable(scenario scenario.c graph_building.c ${scenarios} kernel_files.c)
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
gpu_program(state state.cu -arch=sm_90)
gpu_program(editable editable.cu -arch=sm_90 -lineinfo)
gpu_program(cheats cheats.cu -arch=sm_90 -lineinfo)
gpu_program(matmul ../../docs/example/matmul.cu -arch=sm_90 -lineinfo)
gpu_program(editable-debug editable.cu -arch=sm_90 -G)
gpu_program(pipeline pipeline.cu -arch=sm_90)
gpu_program(guilty guilty.cu -arch=sm_90)
gpu_program(unseen-nans unseen_nans.cu -arch=sm_90 -ldl)
gpu_program(nested nested.cu -arch=sm_90 -rdc=true)
gpu_program(heap heap.cu -arch=sm_90)
gpu_program(graphs graphs.cu -arch=sm_90)
gpu_program(races races.cu -arch=sm_90)
gpu_program(suspects suspects.cu -arch=sm_90)
gpu_program(harm harm.cu -arch=sm_90 "-I${KT_CUPTI_INCLUDE}" -ldl)
gpu_program(bystander bystander.cu -arch=sm_90)
gpu_program(functions functions.cu -arch=sm_90)
gpu_program(functions-debug functions.cu -arch=sm_90 -G)
gpu_program(functions-linked functions.cu -arch=sm_90 -rdc=true -DSECOND_UNIT "${CMAKE_CURRENT_SOURCE_DIR}/second_unit.cu")
gpu_program(functions-twins functions.cu -arch=sm_90 -DSECOND_UNIT "${CMAKE_CURRENT_SOURCE_DIR}/second_unit.cu")

# A unit test reads this one, and should not have to wait for the others.
kt_nvcc("${KT_TESTING}/misjudged" misjudged.cu -arch=sm_90 -rdc=true)
add_custom_target(misjudged_program ALL DEPENDS "${KT_TESTING}/misjudged")

# Programs for advice, compiled once: NAME is for a GPU, and NAME-standin has the stand-in's runtime.
macro(twin_program name source)
  set(object "${here}/${name}.o")
  kt_nvcc("${object}" "${source}" -c -arch=sm_90 -Xcompiler=-fPIE "-I${PROJECT_SOURCE_DIR}/include" ${ARGN})
  add_executable(${name}-standin "${object}")
  target_link_libraries(${name}-standin PRIVATE standin_runtime)
  set_target_properties(${name}-standin PROPERTIES LINKER_LANGUAGE C RUNTIME_OUTPUT_DIRECTORY "${KT_TESTING}")
  add_custom_command(TARGET ${name}-standin POST_BUILD
    COMMAND "${KT_NVCC}" -arch=sm_90 -o "${KT_TESTING}/${name}" "${object}" VERBATIM)
endmacro()
twin_program(habits habits.cu -g)
twin_program(sites sites.cu -O2 -g)
twin_program(sites-plain sites.cu)
twin_program(sort_frames ../../docs/example/sort_frames.cu -O2 -g)
twin_program(sort_frames-pool ../../docs/example/sort_frames.cu -O2 -DPOOL)

add_custom_target(gpu_programs ALL DEPENDS ${programs})

# For python_launches.py, which loads the kernels itself.
add_custom_command(TARGET scenario POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy "${here}/sm_90.cubin" "${KT_TESTING}/kernels.cubin" VERBATIM)
