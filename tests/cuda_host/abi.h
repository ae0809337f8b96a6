// What the stand-in and a kernel compiled for the host agree on. It includes nothing, to keep compiles short.
struct dim3 { unsigned x, y, z; };
struct HostPlace { dim3 thread, block, block_dim, grid_dim; void (*barrier)(); };
struct HostParameter { unsigned bytes; bool is_pointer; };
struct HostKernel {
    void (*thread)(const HostPlace*, void** arguments);
    const HostParameter* parameters;  // ends with one of no bytes
    bool has_barriers;
};
constexpr unsigned HOST_SHARED_BYTES = 227 << 10;
