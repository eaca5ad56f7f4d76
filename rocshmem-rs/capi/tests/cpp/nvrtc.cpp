// Compiles a file with NVRTC. Usage: nvrtc SOURCE CUBIN OPTION...
#include <nvrtc.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

int main(int argc, char **argv) {
    std::ifstream file(argv[1]);
    const std::string source(std::istreambuf_iterator<char>(file), {});
    nvrtcProgram program;
    nvrtcCreateProgram(&program, source.c_str(), argv[1], 0, nullptr, nullptr);
    const bool compiled = nvrtcCompileProgram(program, argc - 3, argv + 3) == NVRTC_SUCCESS;

    size_t bytes = 0;
    nvrtcGetProgramLogSize(program, &bytes);
    std::string log(bytes, 0);
    nvrtcGetProgramLog(program, &log[0]);
    std::cerr << log.c_str();

    nvrtcGetCUBINSize(program, &bytes);
    std::string cubin(bytes, 0);
    nvrtcGetCUBIN(program, &cubin[0]);
    std::ofstream(argv[2]) << cubin;
    return !compiled || log[0];
}
