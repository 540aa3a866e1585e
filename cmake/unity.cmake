# Compiles a target's files as one, or by their UNITY_GROUP, since most of a file's time goes on its headers.
# They must declare no name twice.
function(lathe_compile_together target)
    if(LATHE_UNITY_BUILD)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
        # A local may shadow a name of another file. The linter reads each file for real shadowing.
        target_compile_options(${target} PRIVATE -Wno-shadow)
    endif()
endfunction()
