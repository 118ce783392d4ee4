# The licences of the libraries that are linked in or come along. They are taken from the system
# that builds, so that they are those of the very versions in the package.

# kt_install_notices(DESTINATION)
function(kt_install_notices destination)
  set(libraries libhdf5 libaec zlib1g libdeflate libxxhash libiberty libdw libelf libcjson libmicrohttpd)
  if(KT_ZSTD)
    list(APPEND libraries libzstd)
  endif()
  set(texts "")
  foreach(name IN LISTS libraries)
    find_file(notice NAMES "${name}-dev/copyright"
              PATHS ${KT_NOTICES} /usr/share/doc NO_DEFAULT_PATH NO_CACHE)
    if(notice)
      file(REAL_PATH "${notice}" notice)
      install(FILES "${notice}" DESTINATION "${destination}" RENAME "${name}.txt")
      # Debian's notices only refer to the well-known licences.
      file(READ "${notice}" text)
      string(REGEX MATCHALL "/usr/share/common-licenses/[-A-Za-z0-9.]*[A-Za-z0-9]" named "${text}")
      list(APPEND texts ${named})
    else()
      message(WARNING "Found no licence notice for ${name}. Before you pass a package on, put it at "
                      "DIR/${name}-dev/copyright and set KT_NOTICES to DIR.")
    endif()
    unset(notice)
  endforeach()
  list(REMOVE_DUPLICATES texts)
  foreach(text IN LISTS texts)
    cmake_path(GET text FILENAME name)
    file(REAL_PATH "${text}" text)
    install(FILES "${text}" DESTINATION "${destination}/common-licenses" RENAME "${name}" OPTIONAL)
  endforeach()
endfunction()
