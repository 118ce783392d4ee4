# What a generated project is given: the templates, and the code that `ktrace replay` runs.
kt_embed(kt_project_files "${PROJECT_SOURCE_DIR}"
  replay/templates/CMakeLists.txt.in replay/templates/Makefile.in replay/templates/capture.h.in
  replay/templates/replay.cu.in replay/templates/stop.gdb
  replay/project/data.c replay/project/data.h replay/project/main.c replay/project/project.cuh
  replay/project/project.h
  replay/compare.c replay/judge.c replay/machine.h replay/timing.c
  replay/placement.c replay/placement.h replay/report.c replay/restore.c
  replay/restore.h replay/textures.c replay/textures.h
  common/arrays.c common/arrays.h
  common/base.c common/base.h common/digest.h common/driver.c common/driver.h common/error.c
  common/error.h common/files.c common/files.h common/progress.c common/progress.h common/schema.h
  common/symbols.c common/symbols.h common/values.c common/values.h)
# And cJSON, which a machine with a GPU often lacks.
configure_file("${KT_CJSON}" cjson/libcjson.so.1 COPYONLY)
configure_file("${KT_CJSON_INCLUDE}/cjson/cJSON.h" cjson/cJSON.h COPYONLY)
kt_embed(kt_cjson_files "${CMAKE_CURRENT_BINARY_DIR}/cjson" cJSON.h libcjson.so.1)

add_library(replay STATIC
  code.c compare.c declaration.c judge.c placement.c plan.c pointers.c report.c restore.c
  study.c survey.c textures.c timing.c views.c
  project/data.c project/files.c project/generate.c project/inputs.c project/launch.c project/main.c
  project/recipes.c project/tables.c project/trials.c kt_project_files.c kt_cjson_files.c
  source/built.c source/cut.c source/database.c source/debug_info.c source/declared.c
  source/flags.c source/learn.c
  source/nvrtc_record.c source/origin.c source/outline.c source/parser.c source/paths.c
  source/spelling.c source/unit.c
  suite/arena.c suite/bench.c suite/cases.c suite/crew.c suite/examine.c suite/shrink.c
  suite/tolerances.c)
target_include_directories(replay SYSTEM PUBLIC "${KT_CLANG_INCLUDE}")
target_link_libraries(replay PUBLIC store elfutils "${KT_CJSON}")
