# `ktrace ui`: the server, and the page that it holds.
include(microhttpd.cmake)

file(GLOB page RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/page" CONFIGURE_DEPENDS page/*)
kt_embed(kt_page_files "${CMAKE_CURRENT_SOURCE_DIR}/page" ${page})
add_library(page OBJECT kt_page_files.c)

target_sources(ktrace PRIVATE
  actions.c elements.c http.c launches.c picture.c projects.c ranges.c request.c routes.c
  search.c session.c tasks.c timeline.c ui.c window.c words.c)
target_link_libraries(ktrace PRIVATE page microhttpd)
