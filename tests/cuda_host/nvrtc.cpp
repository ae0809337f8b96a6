// Compiles each program with the real NVRTC, and then for the host.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "host.h"

using std::string;

TempFile::TempFile(const string& contents) {
    const char* folder = getenv("TMPDIR");
    path = string(folder && *folder ? folder : "/tmp") + "/cuda-host-XXXXXX";
    FILE* file = fdopen(mkstemp(path.data()), "w");
    if (!file || fwrite(contents.data(), 1, contents.size(), file) != contents.size() || fclose(file))
        perror(path.c_str()), abort();
}

TempFile::~TempFile() { unlink(path.c_str()); }

string TempFile::read() const {
    string contents;
    if (FILE* file = fopen(path.c_str(), "r")) {
        char piece[4096];
        while (size_t len = fread(piece, 1, sizeof piece, file)) contents.append(piece, len);
        fclose(file);
    }
    return contents;
}

template <class... A> static int real(const char* name, A... arguments) {
    static void* library = dlopen(REAL_NVRTC, RTLD_NOW);
    if (!library) fprintf(stderr, "cuda_host: cannot load %s\n", REAL_NVRTC), abort();
    return ((int (*)(A...))dlsym(library, name))(arguments...);
}

struct Program {
    void* inner = nullptr;
    string source, log, image;

    string fetch(const string& getter) {
        size_t size = 1;
        real((getter + "Size").c_str(), inner, &size);
        string text(size, 0);
        real(getter.c_str(), inner, text.data());
        return text.c_str();
    }
};

static string for_host(string source, const string& ptx) {
    // Every `extern __shared__` array is the same memory.
    const string dynamic = "extern __shared__";
    if (source.find(dynamic) != string::npos) {
        for (size_t at; (at = source.find(dynamic)) != string::npos;) {
            source.replace(at, dynamic.size(), "extern __thread");
            if ((at = source.find(';', at)) != string::npos) source.insert(at, " asm(\"host_shared\")");
        }
        source += "\nalignas(16) __thread char host_shared[HOST_SHARED_BYTES];";
    }
    string has_barriers = source.find("__syncthreads") != string::npos ? "true" : "false";
    for (size_t at = 0; (at = ptx.find(".entry ", at)) != string::npos;) {
        at += strlen(".entry ");
        string name = ptx.substr(at, ptx.find('(', at) - at);
        if (name.rfind("_Z", 0) != 0) source += "\nHOST_ENTRY(" + name + ", " + has_barriers + ")";
    }
    return source + "\n";
}

static bool compile_for_host(Program& program) {
    TempFile source(for_host(program.source, program.fetch("nvrtcGetPTX"))), library(""), log("");
    const char* command[] = {
        "g++", "-std=gnu++17", "-Og", "-w", "-pipe", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-exceptions",
        "-fno-math-errno", "-fvisibility=hidden", "-fPIC", "-shared", "-nostdlib", "-s", LINKER, "-include", PRELUDE,
        "-xc++", source.path.c_str(), "-o", library.path.c_str(), "-lm", "-lgcc", nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 2, log.path.c_str(), 1 /* O_WRONLY */, 0);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, "g++", &actions, nullptr, (char**)command, environ) == 0)
        while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0) {
        program.log += "cuda_host: NVRTC accepted this, but g++ is missing or did not:\n" + log.read();
        return false;
    }
    string bytes = library.read();
    ImageHeader header;
    header.bytes = bytes.size();
    program.image = string((char*)&header, sizeof header) + bytes;
    return true;
}

API nvrtcVersion(int* major, int* minor) { return real(__func__, major, minor); }
API nvrtcGetNumSupportedArchs(int* count) { return real(__func__, count); }
API nvrtcGetSupportedArchs(int* all) { return real(__func__, all); }

API nvrtcCreateProgram(Program** out, const char* source, const char* name, int count, char** headers, char** names) {
    *out = new Program;
    (*out)->source = source;
    return real(__func__, &(*out)->inner, source, name, count, headers, names);
}

API nvrtcDestroyProgram(Program** program) {
    int result = real(__func__, &(*program)->inner);
    delete *program;
    *program = nullptr;
    return result;
}

API nvrtcCompileProgram(Program* program, int count, const char** options) {
    int result = real(__func__, program->inner, count, options);
    program->log = program->fetch("nvrtcGetProgramLog");
    return result ? result : compile_for_host(*program) ? 0 : 6 /* NVRTC_ERROR_COMPILATION */;
}

#define GETTER(name, member)                                                                        \
    API name##Size(Program* program, size_t* size) { return *size = program->member.size() + 1, 0; } \
    API name(Program* program, char* to) { return memcpy(to, program->member.data(), program->member.size() + 1), 0; }
GETTER(nvrtcGetProgramLog, log)
GETTER(nvrtcGetCUBIN, image)
GETTER(nvrtcGetPTX, image)
