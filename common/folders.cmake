# kt_folders(VARIABLE FOLDER...) makes an object library of the C files in each subfolder, named by its
# path (common_util, tools_analysis_profile), and sets VARIABLE to the objects of them all.
# Which folder may include which is in .ci/layers.
function(kt_folders variable)
  set(objects "") # a function starts with its caller's variables
  foreach(folder IN LISTS ARGN)
    file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/${folder}")
    string(MAKE_C_IDENTIFIER "${path}" target)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.c")
    add_library(${target} OBJECT ${sources})
    target_link_libraries(${target} PRIVATE cuda_headers)
    list(APPEND objects "$<TARGET_OBJECTS:${target}>")
  endforeach()
  set(${variable} ${objects} PARENT_SCOPE)
endfunction()
