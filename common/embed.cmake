# kt_embed(SYMBOL BASE FILE...) makes SYMBOL.c, with an array of struct kt_embedded that holds the
# files, which are named relative to BASE. The build runs this same file as a script to write it.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(kt_embed symbol base)
    list(TRANSFORM ARGN PREPEND "${base}/" OUTPUT_VARIABLE paths)
    list(JOIN ARGN "," names)
    add_custom_command(
      OUTPUT ${symbol}.c
      COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} "-DBASE=${base}" -DNAMES=${names}
              -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPENDS ${paths} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      VERBATIM)
  endfunction()
  return()
endif()

string(REPLACE "," ";" names "${NAMES}")
set(text "#include \"common/util/embedded.h\"\n")
foreach(name IN LISTS names)
  string(MAKE_C_IDENTIFIER "file_${name}" array)
  file(READ "${BASE}/${name}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND text "static _Alignas(16) const unsigned char ${array}[] = {${bytes}0};\n")
  string(APPEND rows "{\"${name}\", ${array}, sizeof(${array}) - 1},\n")
endforeach()
file(WRITE ${SYMBOL}.c "${text}const struct kt_embedded ${SYMBOL}[] = {\n${rows}{0}};\n")
