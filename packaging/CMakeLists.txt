# What is installed, and the packages of it.

# In a wheel the programs have a tree of their own (see pyproject.toml), while what other programs
# look for goes to the top of the environment.
set(top ".")
set(library_folder lib)
set(library_name ktrace-api)
set(namelink "")
add_executable(launcher launcher.c)
target_link_libraries(launcher PRIVATE core)
if(SKBUILD)
  set(top "${SKBUILD_DATA_DIR}")
  set(library_folder libexec/ktrace/lib)
  # A wheel cannot hold the link libktrace-api.so, so the linker is given the file's own name.
  set(library_name :libktrace-api.so.1)
  set(namelink NAMELINK_SKIP)
  set_target_properties(launcher PROPERTIES OUTPUT_NAME ktrace)
  install(TARGETS launcher DESTINATION "${SKBUILD_SCRIPTS_DIR}")
endif()
# Where the toolkit's folder will be missing, anyone could put a library at its path.
if(KT_TEMPORARY_TOOLKIT)
  set_source_files_properties(../common/cuda/cupti_loader.c TARGET_DIRECTORY core PROPERTIES
    COMPILE_DEFINITIONS KT_BUILD_CUPTI_FOLDER=NULL)
endif()

install(TARGETS ktrace DESTINATION bin)
install(TARGETS injected DESTINATION lib)
install(TARGETS ktrace_api LIBRARY DESTINATION lib ${namelink})
install(TARGETS ktrace-recorder ktrace-worker ktrace-trial nvrtc_audit signal-helper DESTINATION lib/ktrace)
install(FILES "${KT_LIB}/ktrace/libcjson.so.1" DESTINATION lib/ktrace)
install(DIRECTORY "${KT_LIB}/ktrace/adapters" DESTINATION lib/ktrace PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../include/ktrace DESTINATION "${top}/include")
install(FILES ../README.md ../LICENSE DESTINATION "${top}/share/doc/ktrace")
install(DIRECTORY ../docs DESTINATION "${top}/share/doc/ktrace")

# What find_package() and pkg-config read. The build tree gets these files and the headers too, so
# that other projects can use it like an installed one.
include(CMakePackageConfigHelpers)
set(share "${PROJECT_BINARY_DIR}/share")
configure_file(ktraceConfig.cmake.in "${share}/ktrace/cmake/ktraceConfig.cmake" @ONLY)
write_basic_package_version_file("${share}/ktrace/cmake/ktraceConfigVersion.cmake"
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
configure_file(ktrace.pc.in "${share}/pkgconfig/ktrace.pc" @ONLY)
install(DIRECTORY "${share}/ktrace/cmake" DESTINATION "${top}/share/ktrace")
install(DIRECTORY "${share}/pkgconfig" DESTINATION "${top}/share")
if(NOT SKBUILD)
  install(DIRECTORY "${share}/ktrace/python" DESTINATION share/ktrace PATTERN __pycache__ EXCLUDE)
endif()
file(GLOB headers RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ../include/ktrace/*.h)
foreach(header IN LISTS headers)
  configure_file("../${header}" "${PROJECT_BINARY_DIR}/${header}" COPYONLY)
endforeach()

foreach(form_and_path man:man/man1/ktrace.1 bash:bash-completion/completions/ktrace
        zsh:zsh/site-functions/_ktrace fish:fish/vendor_completions.d/ktrace.fish)
  string(REGEX MATCH "(.*):(.*)/(.*)" matched "${form_and_path}")
  set(output "${PROJECT_BINARY_DIR}/share/${CMAKE_MATCH_2}/${CMAKE_MATCH_3}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/${CMAKE_MATCH_2}")
  add_custom_command(OUTPUT "${output}" COMMAND ktrace completion ${CMAKE_MATCH_1} > "${output}"
                     DEPENDS ktrace VERBATIM)
  install(FILES "${output}" DESTINATION "${top}/share/${CMAKE_MATCH_2}")
  list(APPEND manuals "${output}")
endforeach()
add_custom_target(manual ALL DEPENDS ${manuals})

include(notices.cmake)
kt_install_notices("${top}/share/doc/ktrace/notices")

math(EXPR cuda_major "${KT_CUDA_VERSION} / 1000")
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "ktrace-${PROJECT_VERSION}-cuda${cuda_major}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
include(CPack)
