// pg_gpu_nvrtc CAPABILITY CUBIN compiles the kernel on its standard input. With no CUBIN, it prints
// all else that decides the result. NVRTC does much of its work under one lock, so kernels compile
// side by side only in processes of their own. No other program needs NVRTC.

#include <exception>
#include <iostream>

#include "compiler.h"
#include "device/files.h"

int main(int count, char** arguments) {
  using namespace pg_gpu;
  try {
    if (count < 2) throw std::runtime_error("this program is started by pg_gpu, not by hand");
    const cuda::Compiler compiler(std::stoi(arguments[1]));
    if (count == 2) {
      std::cout << compiler.identity() << std::flush;
    } else {
      compiler.compile(device::read_file("/dev/stdin"), arguments[2]);
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
  std::_Exit(EXIT_SUCCESS);  // NVRTC is slow to tidy up.
}
