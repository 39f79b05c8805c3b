# Joins the headers that generated code needs on a device into one string, <device>_prelude, so that
# the engine needs no files to compile a kernel. The further arguments name the device's own headers.
function(write_prelude device)
  set(prelude "")
  foreach(name abi intrinsics packed_codes numbers numerics calendar text characters strings zone like join_table group_table window worker ${ARGN})
    set(header ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX REPLACE "#(pragma once|include)[^\n]*\n" "" text "${text}")
    string(APPEND prelude "${text}")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${device}_prelude.h @ONLY
       CONTENT "inline constexpr const char* @device@_prelude = R\"prelude(@prelude@)prelude\";\n")
endfunction()
