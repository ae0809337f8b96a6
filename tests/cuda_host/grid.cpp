// Runs a grid on the calling thread. Blocks go from last to first, to expose code that counts on their order.
#include <sys/mman.h>

#include <cstdio>
#include <mutex>
#include <vector>

#include "host.h"

#ifndef __x86_64__
#error "the switch between fibers is written for x86-64"
#endif

// Saves this stack in `from` and resumes `to`. `swapcontext` would make a system call each time.
extern "C" void host_switch(void** from, void* to);
asm(".pushsection .text; .globl host_switch; .hidden host_switch; host_switch:"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
    "mov %rsp, (%rdi); mov %rsi, %rsp;"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret; .popsection");

namespace {
constexpr size_t STACK = 256 << 10, MOST_THREADS = 1024;

struct Fiber {
    HostPlace place;
    void* stack;
    bool done;
};

// Borrowed for one grid. A thread cannot own them, since it may run a grid while its thread-locals are destroyed.
struct Stacks {
    static inline std::mutex lock;
    static inline std::vector<char*>& spare = *new std::vector<char*>;
    char* start;

    Stacks() {
        std::lock_guard _(lock);
        if (!spare.empty()) {
            start = spare.back();
            spare.pop_back();
            return;
        }
        start = (char*)mmap(nullptr, STACK * MOST_THREADS, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (start == MAP_FAILED) perror("cuda_host: stacks"), abort();
    }
    ~Stacks() {
        std::lock_guard _(lock);
        spare.push_back(start);
    }
};

thread_local struct Scheduler {
    void* home;
    Fiber* current;
    const HostKernel* kernel;
    void** arguments;
} scheduler;

void barrier() { host_switch(&scheduler.current->stack, scheduler.home); }

void start() {
    scheduler.kernel->thread(&scheduler.current->place, scheduler.arguments);
    scheduler.current->done = true;
    barrier();
}

void run_fibers(std::vector<Fiber>& fibers, char* top) {
    for (Fiber& fiber : fibers) {
        // Six registers, the address to return to, and a slot that aligns the stack as a call would.
        void** frame = (void**)(top += STACK - 64) - 8;
        frame[6] = (void*)start;
        fiber.stack = frame;
        fiber.done = false;
    }
    for (size_t left = fibers.size(); left;)
        for (Fiber& fiber : fibers) {
            if (fiber.done) continue;
            scheduler.current = &fiber;
            host_switch(&scheduler.home, fiber.stack);
            left -= fiber.done;
        }
}
}  // namespace

void run_grid(const HostKernel& kernel, dim3 grid, dim3 block, void** arguments) {
    Stacks stacks;
    std::vector<Fiber> fibers;
    for (unsigned z = 0; z < block.z; z++)
        for (unsigned y = 0; y < block.y; y++)
            for (unsigned x = 0; x < block.x; x++) fibers.push_back({{{x, y, z}, {}, block, grid, barrier}, {}, {}});
    scheduler.kernel = &kernel;
    scheduler.arguments = arguments;
    for (unsigned z = grid.z; z--;)
        for (unsigned y = grid.y; y--;)
            for (unsigned x = grid.x; x--;) {
                for (Fiber& fiber : fibers) {
                    fiber.place.block = {x, y, z};
                    if (!kernel.has_barriers) kernel.thread(&fiber.place, arguments);
                }
                if (kernel.has_barriers) run_fibers(fibers, stacks.start);
            }
}
