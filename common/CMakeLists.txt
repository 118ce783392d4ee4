kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/sift.fatbin" sift.cu -fatbin -arch=all-major)
kt_embed(kt_sift_files "${CMAKE_CURRENT_BINARY_DIR}" sift.fatbin)

# `core` goes into the injected library too, so it needs nothing beyond libc.
add_library(core STATIC
  arrays.c base.c build_id.c capture.c channel.c cubin.c cupti_folders.c cupti_loader.c
  digest.c driver.c error.c files.c job.c map.c
  names.c options.c parallel.c programs.c progress.c run.c schema.c selection.c sift.c signature.c symbols.c texts.c
  values.c kt_sift_files.c)
cmake_path(GET KT_CUPTI_LIBRARY PARENT_PATH cupti_folder)
set_source_files_properties(cupti_loader.c PROPERTIES
  COMPILE_DEFINITIONS "KT_BUILD_CUPTI_FOLDER=\"${cupti_folder}\"")
target_link_libraries(core PUBLIC cuda_headers "${KT_IBERTY}" m)

add_library(store STATIC
  store/capture_read.c store/capture_write.c store/chunk_file.c store/suite_read.c store/suite_write.c
  store/fingerprint_file.c store/h5_file.c store/h5_storage.c
  store/h5_table.c store/journal.c store/table_reader.c store/table_writer.c
  store/trace_build.c store/trace_read.c)
target_link_libraries(store PUBLIC core hdf5 "${KT_DEFLATE}")
