list(REMOVE_ITEM INCLUDES "" /usr/include)
list(TRANSFORM INCLUDES PREPEND -I)
execute_process(COMMAND ${COMPILER} -std=c++${STANDARD} -fsyntax-only ${INCLUDES} -D${FAULT} ${SOURCE}
                RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} compiled with ${FAULT}")
endif()
file(STRINGS ${MESSAGES} expected)
foreach(text IN LISTS expected)
  # On an error line, so that a quoted line of source cannot pass for the message.
  if(NOT output MATCHES "error: [^\n]*${text}")
    message(FATAL_ERROR "no error says \"${text}\":\n${output}")
  endif()
endforeach()
