# `ktrace ui`: the server, and the page that it holds.
include(microhttpd.cmake)

file(GLOB page RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/page" CONFIGURE_DEPENDS page/*)
kt_embed(kt_page_files "${CMAKE_CURRENT_SOURCE_DIR}/page" ${page})
add_library(page STATIC kt_page_files.c)

target_link_libraries(tools_ui PRIVATE microhttpd)
target_link_libraries(commands PUBLIC page microhttpd)
