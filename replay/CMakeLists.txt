# What a generated project is given: the templates, and the code that `ktrace replay` runs.
kt_embed(kt_project_files "${PROJECT_SOURCE_DIR}"
  replay/templates/CMakeLists.txt.in replay/templates/Makefile.in replay/templates/capture.h.in
  replay/templates/replay.cu.in replay/templates/stop.gdb
  replay/project/data.c replay/project/data.h replay/project/main.c replay/project/project.cuh
  replay/project/project.h
  replay/engine/compare.c replay/engine/judge.c replay/engine/session_state.h replay/engine/timing.c
  replay/engine/placement.c replay/engine/placement.h replay/engine/report.c replay/engine/restore.c
  replay/engine/replay.h replay/engine/textures.c replay/engine/textures.h
  common/format/cuda_arrays.c common/format/cuda_arrays.h
  common/util/base.c common/util/base.h common/util/digest.h common/cuda/driver.c common/cuda/driver.h common/util/error.c
  common/util/error.h common/util/files.c common/util/files.h common/util/progress.c common/util/progress.h common/format/schema.h
  common/util/log.c common/util/log.h common/util/utf8.c common/util/utf8.h
  common/cuda/symbols.c common/cuda/symbols.h common/util/values.c common/util/values.h)
# And cJSON, which a machine with a GPU often lacks.
configure_file("${KT_CJSON}" cjson/libcjson.so.1 COPYONLY)
configure_file("${KT_CJSON_INCLUDE}/cjson/cJSON.h" cjson/cJSON.h COPYONLY)
kt_embed(kt_cjson_files "${CMAKE_CURRENT_BINARY_DIR}/cjson" cJSON.h libcjson.so.1)

kt_folders(objects engine worker code suite source generate project)
target_link_libraries(replay_source PRIVATE clang_headers)
target_link_libraries(replay_generate PRIVATE clang_headers)
add_library(replay STATIC ${objects} kt_project_files.c kt_cjson_files.c)
target_link_libraries(replay PUBLIC read elfutils "${KT_CJSON}")
