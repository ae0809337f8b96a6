// The CUDA driver API on host memory. Commands run as late as CUDA allows, so a missing wait shows.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "host.h"

using std::shared_ptr;
using Lock = std::lock_guard<std::mutex>;

namespace {
enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_IMAGE = 200,
       INVALID_CONTEXT = 201, INVALID_HANDLE = 400, ILLEGAL_STATE = 401, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700,
       CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, CAPTURE_WRONG_THREAD = 908 };
constexpr size_t PAGE = 4096, MOST_WAITING = 64;

struct Resource { std::atomic<bool> freed = false; };
struct Memory : Resource { char *start, *mapping; size_t bytes, mapped; };
struct Module : Resource { void* library; };
struct Function { shared_ptr<Module> module; HostKernel* kernel; std::atomic<unsigned> shared_bytes = 48 << 10; };
struct Command { std::vector<shared_ptr<Resource>> uses; std::function<void()> run; };
struct Graph { std::vector<Command> commands; };
struct Executable : Graph {};
struct Stream { std::mutex lock; std::vector<Command> waiting; shared_ptr<Graph> capture; bool spoiled = false; };

// The live objects of one kind, by handle. Never destroyed, since threads may outlive `main`.
template <class T> struct Table {
    std::mutex lock;
    std::map<const void*, shared_ptr<T>> live;
    void* add(shared_ptr<T> value) { Lock _(lock); return (live[value.get()] = value).get(); }
    shared_ptr<T> get(const void* handle, bool remove = false) {
        Lock _(lock);
        auto found = live.find(handle);
        if (found == live.end()) return nullptr;
        auto value = found->second;
        if (remove) live.erase(found);
        return value;
    }
};
template <class T> Table<T>& table = *new Table<T>;

std::atomic<bool> started;
std::atomic<int> retained, crashed;
size_t allocated;
thread_local void* current;
thread_local Stream* capturing;

size_t setting(const char* name, size_t otherwise) {
    const char* text = getenv(name);
    return text && *text ? strtoull(text, nullptr, 10) : otherwise;
}
size_t capacity() { return setting("CUDA_HOST_MEMORY", size_t(4) << 30); }

void count(const char* line) {
    static const char* path = getenv("CUDA_HOST_LOG");
    static int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (file >= 0 && write(file, line, strlen(line)) < 0) abort();
}

bool use(Command& command, const char* start, size_t bytes) {
    Lock _(table<Memory>.lock);
    auto after = table<Memory>.live.upper_bound(start);
    if (after == table<Memory>.live.begin()) return false;
    auto memory = (--after)->second;
    command.uses.push_back(memory);
    return bytes <= memory->bytes && size_t(start - memory->start) <= memory->bytes - bytes;
}

void drain(Stream& stream) {
    for (Command& command : stream.waiting) {
        for (auto& used : command.uses)
            if (used->freed && !crashed.exchange(ILLEGAL_ADDRESS))
                fputs("cuda_host: a command outlived its memory or module\n", stderr);
        if (!crashed) command.run();
    }
    stream.waiting.clear();
}

int wait(Stream& stream) {
    Lock _(stream.lock);
    if (stream.capture) return stream.spoiled = true, CAPTURE_UNSUPPORTED;
    drain(stream);
    return crashed;
}

#define REQUIRE(condition, error) if (!(condition)) return error
#define CONTEXT REQUIRE(current && retained, INVALID_CONTEXT); REQUIRE(!crashed, crashed)
#define NOT_CAPTURING if (capturing) return wait(*capturing)
#define FIND(Type, name, ...) auto name = table<Type>.get(__VA_ARGS__); REQUIRE(name, INVALID_HANDLE)

int enqueue(void* handle, Command command, const char* counted = nullptr) {
    CONTEXT;
    FIND(Stream, stream, handle);
    Lock _(stream->lock);
    if (counted && !stream->capture) count(counted);
    (stream->capture ? stream->capture->commands : stream->waiting).push_back(std::move(command));
    if (stream->waiting.size() > MOST_WAITING) drain(*stream);
    return 0;
}
}  // namespace

API cuInit(unsigned flags) { REQUIRE(!flags, INVALID_VALUE); return started = true, 0; }
API cuGetErrorString(int, const char** text) { return *text = "refused by the stand-in driver", 0; }
#define DEVICE REQUIRE(started, NOT_INITIALIZED); REQUIRE(device == 0, INVALID_DEVICE)
API cuDeviceGetCount(int* count) { REQUIRE(started, NOT_INITIALIZED); return *count = 1, 0; }
API cuDeviceGet(int* out, int device) { DEVICE; return *out = 0; }
API cuDeviceGetName(char* name, int len, int device) { DEVICE; return snprintf(name, len, "Host stand-in"), 0; }
API cuDeviceTotalMem_v2(size_t* bytes, int device) { DEVICE; return *bytes = capacity(), 0; }
API cuDeviceGetAttribute(int* value, int which, int device) {
    DEVICE;
    switch (which) {
        case 5: return *value = 0x7fffffff, 0;  // blocks along x
        case 16: return *value = 2, 0;          // multiprocessors
        case 39: return *value = 2048, 0;       // threads on each
        case 75: return *value = setting("CUDA_HOST_CAPABILITY", 90) / 10, 0;
        case 76: return *value = setting("CUDA_HOST_CAPABILITY", 90) % 10, 0;
        default: return INVALID_VALUE;
    }
}

API cuDevicePrimaryCtxRetain(void** context, int device) { DEVICE; return retained++, *context = &retained, 0; }
API cuDevicePrimaryCtxRelease_v2(int device) { DEVICE; REQUIRE(retained, INVALID_CONTEXT); return retained--, 0; }
API cuCtxGetCurrent(void** context) { return *context = current, 0; }
API cuCtxSetCurrent(void* context) { REQUIRE(!context || context == &retained, INVALID_CONTEXT); return current = context, 0; }
API cuCtxSynchronize() {
    CONTEXT;
    auto streams = (Lock(table<Stream>.lock), table<Stream>.live);
    for (auto& [_, stream] : streams)
        if (int error = wait(*stream)) return error;
    return 0;
}

API cuMemAlloc_v2(char** out, size_t bytes) {
    CONTEXT; NOT_CAPTURING;
    REQUIRE(bytes, INVALID_VALUE);
    Lock _(table<Memory>.lock);
    REQUIRE(bytes <= capacity() && allocated + bytes <= capacity(), OUT_OF_MEMORY);
    auto memory = std::make_shared<Memory>();
    size_t inside = (bytes + PAGE - 1) / PAGE * PAGE;
    memory->mapped = inside + 2 * PAGE;
    memory->mapping = (char*)mmap(nullptr, memory->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory->mapping != MAP_FAILED, OUT_OF_MEMORY);
    if (mprotect(memory->mapping + PAGE, inside, PROT_READ | PROT_WRITE))
        return munmap(memory->mapping, memory->mapped), OUT_OF_MEMORY;
    memset(memory->mapping + PAGE, 0xcd, inside);
    *out = memory->start = memory->mapping + PAGE + (inside - bytes) / 16 * 16;
    allocated += memory->bytes = bytes;
    table<Memory>.live[*out] = memory;
    return count("allocate\n"), 0;
}
API cuMemFree_v2(char* start) {
    CONTEXT; NOT_CAPTURING;
    FIND(Memory, memory, start, true);
    memory->freed = true;
    munmap(memory->mapping, memory->mapped);
    Lock _(table<Memory>.lock);
    return allocated -= memory->bytes, 0;
}
API cuMemsetD32Async(unsigned* to, unsigned value, size_t words, void* stream) {
    Command command{{}, [=] { std::fill_n(to, words, value); }};
    REQUIRE(size_t(to) % 4 == 0 && use(command, (char*)to, 4 * words), INVALID_VALUE);
    return enqueue(stream, std::move(command));
}
API cuMemcpyDtoDAsync_v2(char* to, const char* from, size_t bytes, void* stream) {
    Command command{{}, [=] { memcpy(to, from, bytes); }};
    REQUIRE(use(command, to, bytes) && use(command, from, bytes), INVALID_VALUE);
    REQUIRE(to + bytes <= from || from + bytes <= to, INVALID_VALUE);
    return enqueue(stream, std::move(command));
}
API cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes, void* stream) {
    Command command{{}, [to, staged = std::string(from, bytes)] { memcpy(to, staged.data(), staged.size()); }};
    REQUIRE(use(command, to, bytes), INVALID_VALUE);
    return enqueue(stream, std::move(command), "upload\n");
}
API cuMemcpyDtoHAsync_v2(char* to, const char* from, size_t bytes, void* stream) {
    Command command{{}, [=] { memcpy(to, from, bytes); }};
    REQUIRE(use(command, from, bytes), INVALID_VALUE);
    return enqueue(stream, std::move(command), "download\n");
}

API cuModuleLoadData(void** out, const char* image) {
    CONTEXT; NOT_CAPTURING;
    ImageHeader header;
    REQUIRE(strcmp(image, header.stamp) == 0, INVALID_IMAGE);
    memcpy(&header, image, sizeof header);
    auto module = std::make_shared<Module>();
    module->library = dlopen(TempFile({image + sizeof header, header.bytes}).path.c_str(), RTLD_NOW);
    if (!module->library) return fprintf(stderr, "cuda_host: %s\n", dlerror()), INVALID_IMAGE;
    return *out = table<Module>.add(module), 0;
}
API cuModuleUnload(void* handle) {
    CONTEXT;
    FIND(Module, module, handle, true);
    return module->freed = true, dlclose(module->library), 0;
}
API cuModuleGetFunction(void** out, void* handle, const char* name) {
    CONTEXT;
    FIND(Module, module, handle);
    auto kernel = (HostKernel*)dlsym(module->library, ("host_kernel_" + std::string(name)).c_str());
    REQUIRE(kernel, NOT_FOUND);
    return *out = table<Function>.add(shared_ptr<Function>(new Function{module, kernel})), 0;
}
API cuFuncSetAttribute(void* handle, int which, unsigned value) {
    CONTEXT;
    FIND(Function, function, handle);
    REQUIRE(which == 8 /* dynamic shared memory */ && value <= HOST_SHARED_BYTES, INVALID_VALUE);
    return function->shared_bytes = value, 0;
}
API cuLaunchKernel(void* handle, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                   unsigned shared_bytes, void* stream, char** arguments, void** extra) {
    FIND(Function, function, handle);
    REQUIRE(!function->module->freed, INVALID_HANDLE);
    REQUIRE(x && y && z && x <= 0x7fffffff && y <= 65535 && z <= 65535, INVALID_VALUE);
    REQUIRE(width - 1 < 1024 && height - 1 < 1024 && depth - 1 < 64 && width * height * depth <= 1024, INVALID_VALUE);
    REQUIRE(shared_bytes <= function->shared_bytes && !extra, INVALID_VALUE);
    Command command{{function->module}, {}};
    std::vector<std::vector<char>> values;
    size_t total = 0;
    for (auto parameter = function->kernel->parameters; parameter->bytes; parameter++, arguments++) {
        values.emplace_back(*arguments, *arguments + parameter->bytes);
        total += parameter->bytes;
        char* pointer = parameter->is_pointer ? *(char**)*arguments : nullptr;
        REQUIRE(total <= 4096 && (!pointer || use(command, pointer, 0)), INVALID_VALUE);
    }
    command.run = [=]() mutable {
        std::vector<void*> pointers;
        for (auto& value : values) pointers.push_back(value.data());
        run_grid(*function->kernel, {x, y, z}, {width, height, depth}, pointers.data());
    };
    return enqueue(stream, std::move(command), "launch\n");
}

API cuStreamCreate(void** out, unsigned flags) {
    CONTEXT;
    REQUIRE(flags == 1 /* non-blocking */, INVALID_VALUE);
    return *out = table<Stream>.add(std::make_shared<Stream>()), 0;
}
API cuStreamSynchronize(void* handle) { CONTEXT; FIND(Stream, stream, handle); return wait(*stream); }
API cuStreamDestroy_v2(void* handle) {
    int result = cuStreamSynchronize(handle);
    return table<Stream>.get(handle, true), result;
}
API cuStreamBeginCapture_v2(void* handle, int mode) {
    CONTEXT;
    FIND(Stream, stream, handle);
    REQUIRE(mode == 1 /* thread-local */, INVALID_VALUE);
    Lock _(stream->lock);
    REQUIRE(!stream->capture && !capturing, ILLEGAL_STATE);
    stream->capture = std::make_shared<Graph>();
    return stream->spoiled = false, capturing = stream.get(), 0;
}
API cuStreamEndCapture(void* handle, void** out) {
    FIND(Stream, stream, handle);
    REQUIRE(capturing == stream.get(), CAPTURE_WRONG_THREAD);
    Lock _(stream->lock);
    auto graph = std::move(stream->capture);
    capturing = nullptr;
    REQUIRE(!stream->spoiled, CAPTURE_INVALIDATED);
    return *out = table<Graph>.add(graph), 0;
}
API cuGraphInstantiateWithFlags(void** out, void* handle, unsigned long long) {
    CONTEXT;
    FIND(Graph, graph, handle);
    return *out = table<Executable>.add(std::make_shared<Executable>(Executable{*graph})), 0;
}
API cuGraphDestroy(void* handle) { FIND(Graph, graph, handle, true); return 0; }
API cuGraphExecDestroy(void* handle) { FIND(Executable, graph, handle, true); return 0; }
API cuGraphLaunch(void* handle, void* stream) {
    CONTEXT; NOT_CAPTURING;
    FIND(Executable, graph, handle);
    for (const Command& command : graph->commands)
        if (int error = enqueue(stream, command)) return error;
    return count("graph\n"), 0;
}

// cuBLAS, with the checks of arguments that its manual lists. A handle is its stream.
// The manual gives no order for a sum, so this adds in doubles, and only a real GPU tests how cuBLAS rounds.
namespace {
enum { BLAS_NOT_INITIALIZED = 1, BLAS_INVALID_VALUE = 7, BLAS_EXECUTION_FAILED = 13 };
struct Blas { void* stream = nullptr; };

template <class T>
int gemm(void* handle, int turn_a, int turn_b, int m, int n, int k, const T* alpha, const T* a, int lda, long long pitch_a,
         const T* b, int ldb, long long pitch_b, const T* beta, T* c, int ldc, long long pitch_c, int batch) {
    auto blas = table<Blas>.get(handle);
    REQUIRE(blas, BLAS_NOT_INITIALIZED);
    Command command{{}, [=, alpha = *alpha, beta = *beta] {
        for (long long h = 0; h < batch; h++)
            for (long long j = 0; j < n; j++)
                for (long long i = 0; i < m; i++) {
                    double sum = 0;
                    T& out = c[h * pitch_c + j * ldc + i];
                    for (long long l = 0; l < k; l++)
                        sum += a[h * pitch_a + (turn_a ? i * lda + l : l * lda + i)] *
                               b[h * pitch_b + (turn_b ? l * ldb + j : j * ldb + l)];
                    out = beta == 0 ? alpha * sum : alpha * sum + beta * out;
                }
    }};
    auto fits = [&](const T* start, bool turned, long long rows, long long columns, int leading, long long pitch) {
        if (turned) std::swap(rows, columns);
        size_t cells = (batch - 1) * pitch + (columns - 1) * leading + rows;
        return rows > 0 && columns > 0 && leading >= rows && use(command, (const char*)start, cells * sizeof(T));
    };
    REQUIRE(batch > 0 && (batch == 1 || pitch_c != 0), BLAS_INVALID_VALUE);
    REQUIRE(fits(a, turn_a, m, k, lda, pitch_a) && fits(b, turn_b, k, n, ldb, pitch_b) && fits(c, false, m, n, ldc, pitch_c),
            BLAS_INVALID_VALUE);
    return enqueue(blas->stream, std::move(command), "gemm\n") ? BLAS_EXECUTION_FAILED : 0;
}
}  // namespace

API cublasCreate_v2(void** handle) {
    REQUIRE(current, BLAS_NOT_INITIALIZED);
    return *handle = table<Blas>.add(std::make_shared<Blas>()), 0;
}
API cublasDestroy_v2(void* handle) { return table<Blas>.get(handle, true) ? 0 : BLAS_NOT_INITIALIZED; }
API cublasSetStream_v2(void* handle, void* stream) {
    auto blas = table<Blas>.get(handle);
    REQUIRE(blas, BLAS_NOT_INITIALIZED);
    return blas->stream = stream, 0;
}
#define GEMM(name, T)                                                                                                    \
    API name(void* handle, int turn_a, int turn_b, int m, int n, int k, const T* alpha, const T* a, int lda,            \
             long long pitch_a, const T* b, int ldb, long long pitch_b, const T* beta, T* c, int ldc, long long pitch_c, \
             int batch) {                                                                                                \
        return gemm(handle, turn_a, turn_b, m, n, k, alpha, a, lda, pitch_a, b, ldb, pitch_b, beta, c, ldc, pitch_c, batch); \
    }
GEMM(cublasSgemmStridedBatched, float)
GEMM(cublasDgemmStridedBatched, double)
