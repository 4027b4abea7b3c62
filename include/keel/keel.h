/* keel: GPU compute with no vendor stack.
 *
 * A first program opens a device, compiles a module, makes a kernel and some buffers, and calls
 * keel_run; see examples/saxpy.c. Lists, queues and fences are for work that overlaps or repeats.
 *
 * These rules hold for every call:
 * - Any thread may call. A list takes commands from one thread at a time.
 * - On failure, `*out` is NULL, nothing stays allocated, and `err`, unless NULL, says why.
 * - Objects are reference-counted. Release them in any order, even while work that uses them runs.
 *   Releasing NULL does nothing. Releasing the last of a device's objects abandons its work.
 * - A struct that starts with `struct_size` may grow. Set that field to its sizeof, as KEEL_INIT
 *   does; zero is the default of every other field, and NULL stands for all defaults. */
#ifndef KEEL_KEEL_H
#define KEEL_KEEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KEEL_API __attribute__((visibility("default")))

/* A size-tagged struct in C: KEEL_INIT(keel_launch, .kernel = kernel, .groups = {64}). */
#define KEEL_INIT(type, ...) ((type){.struct_size = sizeof(type), __VA_ARGS__})

typedef struct keel_device keel_device;
typedef struct keel_module keel_module;
typedef struct keel_kernel keel_kernel;
typedef struct keel_buffer keel_buffer;
typedef struct keel_list keel_list;
typedef struct keel_queue keel_queue;
typedef struct keel_fence keel_fence;

/* Such as "0.1.0". */
KEEL_API const char *keel_version(void);

/* ---- Errors ---- */

typedef enum keel_status {
    KEEL_OK = 0,
    KEEL_BAD_INPUT = 1,    /* A source, container, binding or size is wrong. */
    KEEL_BAD_CALL = 2,     /* An argument is wrong in itself, such as a NULL or an unknown name. */
    KEEL_UNSUPPORTED = 3,  /* The input is valid, but keel or the target lacks a feature. */
    KEEL_NO_DEVICE = 4,    /* The device is missing or cannot be opened. */
    KEEL_NO_MEMORY = 5,    /* On the host or on the device. */
    KEEL_DEVICE_ERROR = 6, /* The system refused a call. The device still works. */
    KEEL_DEVICE_LOST = 7,  /* A kernel faulted or the card went away. A lost device stays lost. */
    KEEL_TIMEOUT = 8,      /* A wait reached its deadline. The work may still finish. */
} keel_status;

typedef struct keel_error {
    keel_status status;
    char message[2044]; /* The stage, the cause and any remedy. It may span lines. */
} keel_error;

/* ---- Devices ---- */

typedef struct keel_device_info {
    size_t struct_size;
    char id[32];          /* What keel_device_open takes, such as "nv:0". */
    char name[96];        /* Such as "NVIDIA H100 80GB HBM3". */
    char target[16];      /* What code for it is compiled to, such as "sm_90". */
    char driver[64];      /* The kernel module and its version. */
    char pci_address[16]; /* Such as "0000:65:00.0"; empty where there is none. */
    char uuid[48];        /* As nvidia-smi spells it; empty where there is none. */
    uint64_t memory_bytes;
    uint32_t processors; /* Multiprocessors, or host threads. Vulkan does not tell: 0. */
    uint32_t subgroup_size;
    uint32_t max_group_threads;
    uint32_t max_shared_bytes;
    uint32_t max_groups[3];
    const char *problem; /* Why it cannot be opened, or NULL. Valid only during a visit. */
    /* A card that the module sets up anew for each process. Only keel_device_each finds out. */
    bool lacks_persistence;
    bool only_by_name; /* "auto" and keel_route_choose pass it over. */
    /* The most that a multiprocessor holds. 0 except on NVIDIA's cards. */
    uint32_t processor_subgroups;
} keel_device_info;

/* Calls `visit` for each device of this machine, cards that cannot be opened included. */
KEEL_API keel_status keel_device_each(void (*visit)(void *context, const keel_device_info *info),
                                      void *context, keel_error *err);

typedef enum keel_report_kind {
    KEEL_REPORT_PRINTF = 0,  /* The text of one call. */
    KEEL_REPORT_PRINTF_LOST, /* `count` calls found no room. */
    KEEL_REPORT_ASSERTION,   /* One of CUDA's failed. */
    /* The rest are faults that the checker found. */
    KEEL_REPORT_OUT_OF_BOUNDS,
    KEEL_REPORT_MISALIGNED,
    KEEL_REPORT_RACE,
    KEEL_REPORT_UNINITIALISED,
    KEEL_REPORT_DIVERGENT_BARRIER,
    KEEL_REPORT_NAN,
    KEEL_REPORT_OUT_OF_RANGE, /* Of df64 or f32, in f64 code that runs as that. */
} keel_report_kind;

typedef struct keel_witness {
    const char *file; /* NULL if there is no witness. */
    uint32_t line;
    uint32_t group[3], thread[3];
} keel_witness;

/* It is valid only during the callback, and grows only at the end. Later kinds may come too. */
typedef struct keel_report {
    keel_report_kind kind;
    const char *message; /* Ready to print. Unless it is printf's, it ends with a new line. */
    uint64_t count;      /* Of repeats within the launch. The rest tells of the first. */
    /* Only for a fault. */
    uint64_t launch; /* How many launches the device started before this one. */
    const char *entry;
    const char *variable; /* NULL if none is known; then a wild address is the offset. */
    int64_t offset_bytes;
    keel_witness at;
    keel_witness other; /* The earlier access, the absent thread, or the undefined value's use. */
} keel_report;

typedef struct keel_device_options {
    size_t struct_size;
    /* Bounds each wait inside keel_run, keel_buffer_read and keel_buffer_write, and a submit's wait
     * for room in a full queue. 0 is no bound. */
    uint64_t timeout_ns;
    /* Gets a line for each command, system call, ring entry, method and launch descriptor. The text
     * is for people, and may change. Several threads may call it at once; it must not call keel. */
    void (*trace)(void *context, const char *line);
    void *trace_context;
    /* Gets what kernels print, from within keel_run and keel_fence_wait, and each launch's faults
     * before its fences are signalled. Several threads may call it at once; it must not call keel.
     */
    void (*report)(void *context, const keel_report *report);
    void *report_context;
    bool check;      /* Opens the CPU, and checks each launch for faults. It needs `report`. */
    bool check_nans; /* With `check`, a launch's first NaN is a fault too. */
} keel_device_options;

/* `id` is "auto" (or NULL), "gpu", "cpu", "nv:N", "vk:N", "sim:sm_90", a PCI address or a UUID.
 * An adapter of WSL2, "dxg:N", has fences and nothing else. */
KEEL_API keel_status keel_device_open(const char *id, const keel_device_options *options,
                                      keel_device **out, keel_error *err);
KEEL_API void keel_device_describe(const keel_device *device, keel_device_info *info);

typedef struct keel_qualify_options {
    size_t struct_size;
    void (*passed)(void *context, const char *step); /* Hears of each step as it passes. */
    void *context;
} keel_qualify_options;

/* Tests a card's native path, from harmless steps upward, and stops at the first that fails. If
 * none does, "auto" takes that card from then on, for this user on this machine. Any other
 * device runs the same steps, and nothing is noted. */
KEEL_API keel_status keel_device_qualify(const char *id, const keel_qualify_options *options,
                                         keel_error *err);
KEEL_API void keel_device_release(keel_device *device);

/* ---- Modules: programs, compiled with no device ---- */

typedef struct keel_source {
    const char *name; /* For messages; its ending names the language, else the content does. */
    const void *data;
    size_t size;
} keel_source;

/* Sets a WGSL override or a SPIR-V specialisation constant, by its name or its decimal ID. `value`
 * is spelled as in C: "64", "0.5". */
typedef struct keel_constant {
    const char *name;
    const char *value;
} keel_constant;

/* The arithmetic that runs a kernel's f64 code. Buffers hold IEEE f64 in each. */
typedef enum keel_precision {
    KEEL_PRECISION_DEFAULT = 0, /* A container's own; else f64, or df64 on a device with no f64. */
    KEEL_PRECISION_F32 = 1,
    KEEL_PRECISION_DF64 = 2, /* A pair of f32: about 48 bits, in the range of f32. */
    KEEL_PRECISION_F64 = 3,
    KEEL_PRECISION_AUTO = 4, /* Whichever of df64 and f64 is quicker on the device. */
} keel_precision;

typedef struct keel_compile_options {
    size_t struct_size;
    const keel_source *helpers; /* More WGSL files, which share the main file's scope. */
    size_t helper_count;
    const keel_constant *constants;
    size_t constant_count;
    bool unchecked; /* Drops the bounds checks. */
    /* Each thread's stack for recursion, beyond one frame of each function; 0 for 2 KiB. */
    uint64_t stack_bytes;
    bool count_work; /* Adds the global KEEL_WORK_GLOBAL, and makes kernels slower. */
    keel_precision precision;
} keel_compile_options;

/* With `count_work`, each launch adds what it executes to the keel_work in this global. */
#define KEEL_WORK_GLOBAL "keel.work"

typedef struct keel_work {
    uint64_t flops_f32, flops_f64;       /* A fused multiply-add is two, and f16 counts as f32. */
    uint64_t loaded_bytes, stored_bytes; /* In buffers, whether or not a cache serves them. */
} keel_work;

/* Reads WGSL, SPIR-V, IR text or a kernel container. Keeps no pointer into its arguments. */
KEEL_API keel_status keel_module_compile(const keel_source *source,
                                         const keel_compile_options *options, keel_module **out,
                                         keel_error *err);
KEEL_API void keel_module_release(keel_module *module);
/* What the compile found that is no error. The module owns the text. NULL past the last one. */
KEEL_API const char *keel_module_warning(const keel_module *module, size_t index);

typedef enum keel_format {
    KEEL_FORMAT_CONTAINER = 0, /* What keel_module_compile reads back. Takes several targets. */
    KEEL_FORMAT_IR = 1,        /* IR text, optimised for the target if one is given. */
    KEEL_FORMAT_ASM = 2,
    KEEL_FORMAT_CUBIN = 3,
    KEEL_FORMAT_SPIRV = 4, /* Of one entry point. */
} keel_format;

typedef struct keel_emit_options {
    size_t struct_size;
    keel_format format;
    const char *const *targets; /* Such as "sm_90", "spirv" or "cpu". */
    size_t target_count;
    const char *entry; /* NULL for every entry point. */
    bool source_lines; /* In assembly, "// FILE:LINE" comes before the instructions of that line. */
} keel_emit_options;

/* The caller passes `*data` to free(). A zero byte follows its `*size` bytes. */
KEEL_API keel_status keel_module_emit(keel_module *module, const keel_emit_options *options,
                                      void **data, size_t *size, keel_error *err);

/* ---- Reflection. The module owns what these return; their structs grow only at the end. ---- */

typedef enum keel_scalar {
    KEEL_SCALAR_NONE = 0, /* Untyped bytes. */
    KEEL_I8,
    KEEL_U8,
    KEEL_I16,
    KEEL_U16,
    KEEL_I32,
    KEEL_U32,
    KEEL_I64,
    KEEL_U64,
    KEEL_F16,
    KEEL_F32,
    KEEL_F64,
} keel_scalar;

typedef enum keel_type_kind {
    KEEL_TYPE_SCALAR = 0, /* Atomics too. */
    KEEL_TYPE_VECTOR,
    KEEL_TYPE_MATRIX, /* Its elements are its columns; its rows if its name says row_major. */
    KEEL_TYPE_ARRAY,
    KEEL_TYPE_STRUCT,
} keel_type_kind;

typedef struct keel_type keel_type;

typedef struct keel_field {
    const char *name;
    uint64_t offset_bytes;
    const keel_type *type;
} keel_field;

struct keel_type {
    keel_type_kind kind;
    keel_scalar scalar;
    const char *name;         /* As the source spells it, such as "array<vec3<f32>>". */
    uint64_t size_bytes;      /* With padding. A runtime-sized array counts as empty. */
    uint64_t count;           /* Elements or fields; 0 for a runtime-sized array. */
    uint64_t stride_bytes;    /* From one element to the next. */
    const keel_type *element; /* Of a vector, matrix or array. */
    const keel_field *fields; /* Of a struct. */
};

typedef enum keel_parameter_kind {
    KEEL_PARAMETER_STORAGE = 0,
    KEEL_PARAMETER_UNIFORM,
    KEEL_PARAMETER_BYTES,  /* Lies in keel_launch.bytes: a push constant or a PTX parameter. */
    KEEL_PARAMETER_GLOBAL, /* The module's own variable; see keel_kernel_global. */
} keel_parameter_kind;

typedef struct keel_parameter {
    const char *name;
    const keel_type *type;
    keel_parameter_kind kind;
    bool writable;
    uint32_t group, binding; /* Of a buffer. */
    uint32_t offset_bytes;   /* Within keel_launch.bytes. */
    uint64_t min_bytes;      /* The least that a launch may bind. */
} keel_parameter;

typedef struct keel_entry {
    const char *name;
    uint32_t group_size[3];                  /* Zeros where the launch chooses. */
    const keel_parameter *const *parameters; /* Those that this entry point uses. */
    size_t parameter_count;
    uint32_t byte_count; /* What keel_launch.bytes must hold. */
} keel_entry;

/* Each returns NULL past the last one. */
KEEL_API const keel_entry *keel_module_entry(const keel_module *module, size_t index);
KEEL_API const keel_parameter *keel_module_parameter(const keel_module *module, size_t index);

/* `name` may be NULL if there is just one entry point, and may be a C++ kernel's plain name. */
KEEL_API keel_status keel_module_find_entry(const keel_module *module, const char *name,
                                            const keel_entry **out, keel_error *err);

/* What an entry point costs on a target. Counts are of instructions in the code, not executed. */
typedef struct keel_statistics {
    size_t struct_size;
    uint32_t instructions, code_bytes;
    uint32_t registers;
    uint32_t spill_stores, spill_loads;
    uint32_t local_bytes;                /* Per thread. */
    uint32_t shared_bytes;               /* Per workgroup. */
    uint32_t resident_warps, max_warps;  /* Per multiprocessor; zeros on the CPU. */
    uint64_t flops_f32, flops_f64;       /* Per thread; a fused multiply-add is two. */
    uint64_t loaded_bytes, stored_bytes; /* Per thread, in buffers. */
} keel_statistics;

KEEL_API keel_status keel_module_statistics(keel_module *module, const char *entry,
                                            const char *target, keel_statistics *statistics,
                                            keel_error *err);

/* ---- Kernels: an entry point, loaded on a device ---- */

/* Compiles for the device unless the module or the disk cache has its code. `entry` is as above. */
KEEL_API keel_status keel_kernel_create(keel_device *device, keel_module *module, const char *entry,
                                        keel_kernel **out, keel_error *err);
KEEL_API void keel_kernel_release(keel_kernel *kernel);
/* What its f64 code runs as, where that is not pinned. KEEL_PRECISION_DEFAULT if it has none. */
KEEL_API keel_precision keel_kernel_precision(const keel_kernel *kernel);

/* The buffer that holds a global variable of the kernel's module. The caller releases it. Kernels
 * of one module on one device share the globals, which start afresh once all of them are gone. */
KEEL_API keel_status keel_kernel_global(keel_kernel *kernel, const char *name, keel_buffer **out,
                                        keel_error *err);

/* ---- Routing: a device and a precision for a job ---- */

/* What a device was measured to do at best. A fused multiply-add is two FLOPs in each precision. */
typedef struct keel_profile {
    size_t struct_size;
    char device[32]; /* What keel_device_open takes. */
    uint64_t memory_bytes;
    double f32_flops_per_s, df64_flops_per_s;
    double f64_flops_per_s; /* 0 if it has no f64. */
    double bytes_per_s;     /* Of its memory, read and written. */
    double launches_per_s;
} keel_profile;

/* Measures, which takes most of a second, unless the disk cache knows and `afresh` is false. */
KEEL_API keel_status keel_device_profile(keel_device *device, bool afresh, keel_profile *profile,
                                         keel_error *err);

typedef struct keel_route_request {
    size_t struct_size;
    uint32_t digits;       /* That each operation must keep, up to 15; 0 for the 13 of df64. */
    uint64_t memory_bytes; /* For each rank. */
    double flops_per_byte; /* 0 if arithmetic alone bounds the work. */
    /* Which of this machine's processes asks, from 0. Those that ask alike get spread out. */
    uint32_t local_rank;
    const char *device; /* NULL or "auto" weighs all, "gpu" the cards, and an id that one. */
    bool afresh;        /* Measures each device again. */
    const keel_profile *const *profiles; /* If given, these are weighed in place of any device. */
    size_t profile_count;
    void (*visit)(void *context, const keel_profile *profile); /* Gets each that is weighed. */
    void *visit_context;
} keel_route_request;

typedef struct keel_route {
    size_t struct_size;
    char device[32];
    keel_precision precision; /* f32, df64 or f64. */
    double flops_per_s;       /* An estimate, for the whole device. */
    char reason[512];
} keel_route;

KEEL_API keel_status keel_route_choose(const keel_route_request *request, keel_route *route,
                                       keel_error *err);

/* ---- Buffers ---- */

typedef enum keel_memory {
    KEEL_MEMORY_DEVICE = 0, /* Quickest for kernels. It has no mapping. */
    KEEL_MEMORY_HOST = 1,   /* Pinned and mapped; kernels reach it over the bus. */
} keel_memory;

typedef struct keel_buffer_options {
    size_t struct_size;
    keel_memory memory;
    const void *data; /* The first contents. Without it they are undefined. */
    /* The caller's own memory to use in place, aligned to 16. It must outlive the buffer. */
    void *import;
} keel_buffer_options;

KEEL_API keel_status keel_buffer_create(keel_device *device, uint64_t size_bytes,
                                        const keel_buffer_options *options, keel_buffer **out,
                                        keel_error *err);
KEEL_API void keel_buffer_release(keel_buffer *buffer);
KEEL_API uint64_t keel_buffer_size(const keel_buffer *buffer);
KEEL_API uint64_t keel_buffer_address(const keel_buffer *buffer); /* As kernels see it. */
KEEL_API void *keel_buffer_mapping(const keel_buffer *buffer);    /* NULL for device memory. */

/* Both return when the copy is done. Neither waits for submitted lists: wait on a fence first. They
 * are quickest when `data` lies in another buffer's mapping. */
KEEL_API keel_status keel_buffer_write(keel_buffer *buffer, uint64_t offset_bytes, const void *data,
                                       uint64_t size_bytes, keel_error *err);
KEEL_API keel_status keel_buffer_read(keel_buffer *buffer, uint64_t offset_bytes, void *data,
                                      uint64_t size_bytes, keel_error *err);

/* ---- Launches ---- */

typedef struct keel_binding {
    const char *name; /* The name in the source; if NULL, `group` and `binding` choose. */
    keel_buffer *buffer;
    uint64_t offset_bytes; /* A multiple of 16; of 64 for a uniform buffer. */
    uint64_t size_bytes;   /* 0 for the rest of the buffer. */
    uint32_t group, binding;
} keel_binding;

typedef struct keel_launch {
    size_t struct_size;
    keel_kernel *kernel;
    const keel_binding *bindings; /* Those that only other entry points use are ignored. */
    size_t binding_count;
    const void
        *bytes; /* Push constants, or PTX parameters. It keeps no buffer alive by its address. */
    size_t byte_count;
    /* One of `groups`, `threads` and `indirect` gives the size. A y or z of 0 means 1, and an x
     * of 0 launches nothing. */
    uint32_t groups[3];
    uint32_t threads[3];   /* Rounded up to whole groups. */
    keel_buffer *indirect; /* Three u32 group counts, read when the launch runs. */
    uint64_t indirect_offset_bytes;
    uint32_t group_size[3]; /* Only for an entry point that does not fix its own. */
    uint32_t shared_bytes;  /* Dynamic workgroup memory. */
} keel_launch;

/* Runs one launch and waits for it. */
KEEL_API keel_status keel_run(const keel_launch *launch, keel_error *err);

/* ---- Lists: recorded once, submitted many times ---- */

typedef struct keel_list_options {
    size_t struct_size;
    /* By default keel orders commands that conflict. With this, only keel_list_barrier does. */
    bool explicit_barriers;
} keel_list_options;

/* A list keeps alive what its commands use. A submit runs the list as it is at that moment: later
 * changes do not reach it. */
KEEL_API keel_status keel_list_create(keel_device *device, const keel_list_options *options,
                                      keel_list **out, keel_error *err);
KEEL_API keel_status keel_list_launch(keel_list *list, const keel_launch *launch, keel_error *err);
/* The two ranges must not overlap. */
KEEL_API keel_status keel_list_copy(keel_list *list, keel_buffer *to, uint64_t to_offset_bytes,
                                    keel_buffer *from, uint64_t from_offset_bytes,
                                    uint64_t size_bytes, keel_error *err);
/* The offset and the size are multiples of 4. */
KEEL_API keel_status keel_list_fill(keel_list *list, keel_buffer *buffer, uint64_t offset_bytes,
                                    uint64_t size_bytes, uint32_t word, keel_error *err);
KEEL_API keel_status keel_list_barrier(keel_list *list, keel_error *err);

/* What keel_list_timestamp writes. */
typedef struct keel_timestamp {
    uint64_t written;     /* 1. */
    uint64_t nanoseconds; /* Of the device's own clock, so only differences mean anything. */
} keel_timestamp;

/* Writes the time at which all earlier commands have finished. The offset is a multiple of 16. */
KEEL_API keel_status keel_list_timestamp(keel_list *list, keel_buffer *buffer,
                                         uint64_t offset_bytes, keel_error *err);
/* Puts this launch in the place of a command. They count from 0, and a barrier is none. */
KEEL_API keel_status keel_list_update(keel_list *list, size_t index, const keel_launch *launch,
                                      keel_error *err);
KEEL_API void keel_list_release(keel_list *list);

/* ---- Timeline fences: a 64-bit value that only grows ---- */

typedef struct keel_point {
    keel_fence *fence;
    uint64_t value;
} keel_point;

typedef enum keel_wait_mode { KEEL_WAIT_ALL = 0, KEEL_WAIT_ANY = 1 } keel_wait_mode;

#define KEEL_FOREVER UINT64_MAX

KEEL_API keel_status keel_fence_create(keel_device *device, uint64_t value, keel_fence **out,
                                       keel_error *err);
KEEL_API uint64_t keel_fence_value(const keel_fence *fence);
/* Refuses a value that does not grow. */
KEEL_API keel_status keel_fence_signal(keel_fence *fence, uint64_t value, keel_error *err);
/* Waits until the fences, all of one device, reach their values. A timeout of 0 only looks. */
KEEL_API keel_status keel_fence_wait(const keel_point *points, size_t count, keel_wait_mode mode,
                                     uint64_t timeout_ns, keel_error *err);
KEEL_API void keel_fence_release(keel_fence *fence);

/* ---- Queues: each runs its submits in order, beside other queues ---- */

typedef struct keel_submit {
    size_t struct_size;
    const keel_point *waits; /* A wait may be submitted before its signal. */
    size_t wait_count;
    keel_list *const *lists;
    size_t list_count;
    const keel_point *signals; /* A value that does not grow is refused. */
    size_t signal_count;
} keel_submit;

KEEL_API keel_status keel_queue_create(keel_device *device, keel_queue **out, keel_error *err);
KEEL_API keel_status keel_queue_submit(keel_queue *queue, const keel_submit *submit,
                                       keel_error *err);
KEEL_API void keel_queue_release(keel_queue *queue);

#ifdef __cplusplus
}
#endif

#endif
