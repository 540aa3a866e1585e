# Each public header stands alone, and they raise no warning in a strict program.
lathe_add_test(NAME headers.alone COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-alone ${CMAKE_CXX_COMPILER})
set(check ${CMAKE_CURRENT_SOURCE_DIR}/check-warnings)
lathe_add_test(NAME headers.warnings COMMAND ${check} ${CMAKE_CXX_COMPILER})
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    lathe_add_test(NAME headers.warnings.clang JUDGES CLANG COMMAND ${check} ${LATHE_JUDGE_CLANG})
endif()
# It needs the whole toolkit, which scripts/install-judges does not bring.
if(LATHE_JUDGE_NVCC)
    lathe_add_test(NAME headers.nvcc COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-nvcc ${LATHE_JUDGE_NVCC} ${PROJECT_BINARY_DIR}/lib
        ENVIRONMENT LATHE_DEVICE=cpu)
endif()
