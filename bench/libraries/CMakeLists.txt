# The libraries that the algorithms are timed beside. Each is a module that the benchmarks open if it is there,
# and `lathe-peers` builds those that can be built.
add_custom_target(lathe-peers)
set(folder ${PROJECT_BINARY_DIR}/lib/peers)

function(lathe_peer name source)
    cmake_parse_arguments(PARSE_ARGV 2 peer "" "" "OPTIONS;LIBRARIES")
    add_library(peer_${name} MODULE EXCLUDE_FROM_ALL ${source})
    target_compile_features(peer_${name} PRIVATE cxx_std_20)
    target_compile_options(peer_${name} PRIVATE -O3 -march=native ${peer_OPTIONS})
    target_link_libraries(peer_${name} PRIVATE ${peer_LIBRARIES})
    set_target_properties(peer_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder})
    add_dependencies(lathe-peers peer_${name})
endfunction()

lathe_peer(loops loops.cpp)
lathe_peer(openmp openmp.cpp OPTIONS -fopenmp -fno-math-errno LIBRARIES -fopenmp)
lathe_peer(openmp_fast openmp.cpp OPTIONS -fopenmp -ffast-math -mprefer-vector-width=512 LIBRARIES -fopenmp)
find_package(Eigen3 CONFIG QUIET)
if(Eigen3_FOUND)
    lathe_peer(eigen eigen.cpp LIBRARIES Eigen3::Eigen)
endif()
find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
    lathe_peer(parallel_stl parallel_stl.cpp OPTIONS -fopenmp-simd LIBRARIES TBB::tbb)
endif()
find_library(LATHE_OPENBLAS openblas)
if(LATHE_OPENBLAS)
    lathe_peer(openblas openblas.cpp LIBRARIES ${LATHE_OPENBLAS})
endif()

find_package(CUDAToolkit QUIET)
if(TARGET CUDA::cublas)
    foreach(name cccl cublas)
        add_custom_command(OUTPUT ${folder}/${name}.so DEPENDS ${name}.cu operands.hpp
            COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
            COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O3 --extended-lambda -shared -Xcompiler -fPIC
                -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=[sm_90,compute_90]
                ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -Xlinker --as-needed -lcublas -o ${folder}/${name}.so
            VERBATIM)
    endforeach()
    add_custom_target(lathe-nvidia-peers DEPENDS ${folder}/cccl.so ${folder}/cublas.so)
else()
    add_custom_target(lathe-nvidia-peers)
endif()
