# `import ktrace`. pyproject.toml puts the package into a wheel; a tree has it under share, where
# packaging/CMakeLists.txt installs it from.
if(NOT SKBUILD)
  file(GLOB files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ktrace/*.py ktrace/py.typed)
  foreach(file IN LISTS files)
    configure_file("${file}" "${PROJECT_BINARY_DIR}/share/ktrace/python/${file}" COPYONLY)
  endforeach()
endif()
