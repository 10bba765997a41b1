# Builds llama-cpp-python without llama.cpp's common library and its HTTP client, which no Python
# code calls:
#
#     CMAKE_ARGS="-DCMAKE_PROJECT_INCLUDE='$PWD/llama.cmake'" pip install .
#
# -DLLAMA_BUILD_COMMON=OFF does nothing, since llama-cpp-python forces that cache entry on. A plain
# variable hides the entry.
set(LLAMA_BUILD_COMMON OFF)
