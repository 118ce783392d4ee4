# `ktrace ui`: the server, with the web UI's files built into it.
include(microhttpd.cmake)

file(GLOB page RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/page" CONFIGURE_DEPENDS page/*)
kt_embed(kt_web_files "${CMAKE_CURRENT_SOURCE_DIR}/page" ${page})
add_library(page STATIC kt_web_files.c)

target_link_libraries(tools_ui PRIVATE microhttpd)
target_link_libraries(commands PUBLIC page microhttpd)
