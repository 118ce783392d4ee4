kt_nvcc("${CMAKE_CURRENT_BINARY_DIR}/scan_kernel.fatbin" cuda/scan_kernel.cu -fatbin ${KT_EVERY_GPU})
kt_embed(kt_scan_kernel_files "${CMAKE_CURRENT_BINARY_DIR}" scan_kernel.fatbin)

# `core` goes into the injected library too, so it needs nothing beyond libc.
kt_folders(objects util cuda format config)
add_library(core STATIC ${objects} kt_scan_kernel_files.c)
cmake_path(GET KT_CUPTI_LIBRARY PARENT_PATH cupti_folder)
set_source_files_properties(cuda/cupti_loader.c PROPERTIES
  COMPILE_DEFINITIONS "KT_BUILD_CUPTI_FOLDER=\"${cupti_folder}\"")
target_link_libraries(core PUBLIC cuda_headers "${KT_IBERTY}" m)

kt_folders(objects store store/h5)
add_library(store STATIC ${objects})
# Only the store's own sources get HDF5's headers. Its users get just the library.
target_link_libraries(common_store PRIVATE hdf5)
target_link_libraries(common_store_h5 PRIVATE hdf5)
target_link_libraries(store PUBLIC core PRIVATE hdf5 "${KT_DEFLATE}")

kt_folders(objects read)
add_library(read STATIC ${objects})
target_link_libraries(read PUBLIC store)

kt_folders(objects symbols)
add_library(symbols STATIC ${objects})
target_link_libraries(symbols PUBLIC core elfutils)
