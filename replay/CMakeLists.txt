# What a generated project is given: the templates, and the code that `ktrace replay` runs.
kt_embed(kt_project_files "${PROJECT_SOURCE_DIR}"
  replay/templates/Makefile replay/templates/replay.cu.in
  replay/compare.c replay/judge.c replay/machine.h replay/timing.c
  replay/placement.c replay/placement.h replay/project_main.c replay/report.c replay/restore.c
  replay/restore.h replay/textures.c replay/textures.h
  common/arrays.c common/arrays.h
  common/base.c common/base.h common/digest.h common/driver.c common/driver.h common/error.c
  common/error.h common/files.c common/files.h common/progress.c common/progress.h common/schema.h
  common/values.c common/values.h)

add_library(replay STATIC
  code.c compare.c judge.c timing.c views.c
  generate.c placement.c plan.c project_main.c report.c restore.c signature.c source.c study.c
  textures.c kt_project_files.c)
target_link_libraries(replay PUBLIC store)
