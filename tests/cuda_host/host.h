#pragma once
#include <cstdlib>
#include <cstring>
#include <string>

#include "abi.h"

#define API extern "C" __attribute__((visibility("default"))) int

// A "cubin" is this and then a shared library. The stamp makes the driver refuse those of another build.
struct ImageHeader {
    char stamp[72] = STAMP;
    size_t bytes = 0;
};

// A fresh file in the temporary folder, removed with this value.
struct TempFile {
    std::string path;
    explicit TempFile(const std::string& contents);
    ~TempFile();
    std::string read() const;
};

void run_grid(const HostKernel& kernel, dim3 grid, dim3 block, void** arguments);
