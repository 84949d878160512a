/* Whether the runtime may make system calls.
 *
 * A seccomp filter may kill a process for any call, even the one that asks whether there is a
 * filter. Counting needs no calls once the file is mapped, and that is done as the binary is
 * loaded. Later calls only make things better: a forked child gets counters of its own, and the
 * file is packed at exit. So they are made only if no filter can have come:
 *
 *   - counted code reports each system call of its own before it makes it;
 *   - no object that was loaded at the start names a function of the C library that could
 *     install one;
 *   - no other of them but the C library has a system call and the number to give it;
 *   - no object has been loaded since.
 *
 * Anything that cannot be read cheaply is a doubt, and a doubt means no calls. */
#include "runtime.h"

enum { PT_LOAD = 1, PT_DYNAMIC = 2, PT_INTERP = 3, PT_PHDR = 6, PF_X = 1 };
enum { DT_HASH = 4, DT_STRTAB = 5, DT_SYMTAB = 6, DT_STRSZ = 10, DT_DEBUG = 21 };
/* The check reads at most MOST_BYTES_TO_READ, so that it does not slow every start. */
enum { DT_GNU_HASH = 0x6ffffef5, SMALLEST_PAGE = 4096, MOST_BYTES_TO_READ = 1 << 21 };

typedef struct {
    uint8_t before[32];
    uint64_t segments;
    uint8_t between[16];
    uint16_t segment_count;
} ObjectHeader;

typedef struct {
    uint64_t tag, value;
} DynamicEntry;

/* The loader's link_map and r_debug, which it keeps for debuggers. */
typedef struct LoadedObject {
    uint64_t bias;
    const char *path;
    const DynamicEntry *dynamic;
    const struct LoadedObject *next;
} LoadedObject;

typedef struct LoadedObjects {
    int version;
    const LoadedObject *first;
    uint64_t breakpoint;
    int is_changing;
} LoadedObjects;

static uint64_t dynamic_value(const DynamicEntry *entry, uint64_t tag)
{
    while (entry->tag && entry->tag != tag)
        entry++;
    return entry->tag ? entry->value : 0;
}

static uint64_t magnitude(uint64_t difference)
{
    return (int64_t)difference < 0 ? -difference : difference;
}

/* Whether an address with the bias lies far from one without, whatever the object's size. */
static bool has_telling_bias(const LoadedObject *object)
{
    return !object->bias || magnitude(object->bias) >= UINT64_C(1) << 36;
}

/* glibc relocates these entries if they are writable, and musl never does. The reading that lies
 * nearer to the entries themselves is the right one. */
static uint64_t table_address(const LoadedObject *object, uint64_t tag)
{
    uint64_t value = dynamic_value(object->dynamic, tag);
    uint64_t distance = value - (uintptr_t)object->dynamic;
    return value && magnitude(distance + object->bias) < magnitude(distance) ? value + object->bias
                                                                             : value;
}

static bool spend(uint64_t *budget, uint64_t size)
{
    bool is_enough = size <= *budget;
    *budget -= is_enough ? size : 0;
    return is_enough;
}

/* With dlsym any function can be called, and after dlclose the caller is no longer to be seen. */
static bool names_a_way(const LoadedObject *object, uint64_t *budget)
{
    static const char ways[][8] = {"prctl", "syscall", "dlsym", "dlvsym", "dlmopen", "dlclose"};
    const char *names = (const char *)table_address(object, DT_STRTAB);
    uint64_t size = dynamic_value(object->dynamic, DT_STRSZ);
    if (!spend(budget, size))
        return true;
    /* Linkers let one name be the end of another. */
    for (const char *name = names; name < names + size; name++)
        for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
            if (*name == *ways[i] && is_same_string(name, ways[i]))
                return true;
    return false;
}

/* The header is sure to be at the bias only if one of the loader's tables shares its page. */
static SegmentList segments_of(const LoadedObject *object)
{
    const ObjectHeader *header = (const ObjectHeader *)object->bias;
    bool is_mapped = table_address(object, DT_GNU_HASH) - object->bias < SMALLEST_PAGE
                     || table_address(object, DT_HASH) - object->bias < SMALLEST_PAGE
                     || table_address(object, DT_SYMTAB) - object->bias < SMALLEST_PAGE;
    if (!object->bias || !is_mapped
        || header->segments + header->segment_count * sizeof(LoadedSegment) > SMALLEST_PAGE)
        return (SegmentList){0};
    return (SegmentList){(const LoadedSegment *)(object->bias + header->segments),
                         header->segment_count};
}

typedef struct {
    State *state;
    int memory; /* /proc/self/mem, once it is needed; else negative */
    uint64_t budget;
} ObjectSurvey;

/* The kernel reads the code, since its owner may have taken it away once it had run. */
static unsigned signs_in(ObjectSurvey *survey, uint64_t start, uint64_t end)
{
    enum { OVERLAP = 4 }; /* so that no sign lies across two blocks */
    if (survey->memory < 0)
        survey->memory = open_to_read("/proc/self/mem");
    uint8_t *block = (uint8_t *)survey->state->block;
    unsigned signs = 0;
    for (uint64_t at = start; at < end; at += sizeof survey->state->block - OVERLAP) {
        size_t size =
            end - at < sizeof survey->state->block ? end - at : sizeof survey->state->block;
        if (SYSTEM(SYS_PREAD, survey->memory, block, size, at) != (long)size)
            return SIGNS_OF_SANDBOX;
        signs |= BY_MACHINE(x86_64_sandbox_signs, aarch64_sandbox_signs)(block, size);
    }
    return signs;
}

static bool code_has_a_way(ObjectSurvey *survey, const LoadedObject *object, SegmentList segments)
{
    unsigned signs = 0;
    for (size_t i = 0; i < segments.count; i++) {
        const LoadedSegment *segment = &segments.items[i];
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        if (!spend(&survey->budget, segment->file_size))
            return true;
        uint64_t start = object->bias + segment->address;
        signs |= signs_in(survey, start, start + segment->file_size);
    }
    return !segments.count || signs == SIGNS_OF_SANDBOX;
}

/* These install a filter only when they are told to. */
static bool is_system_object(const LoadedObject *object)
{
    const char *name = last_name(object->path ? object->path : "");
    return after_prefix(name, "libc.so") || after_prefix(name, "ld-linux")
           || after_prefix(name, "ld-musl") || after_prefix(name, "linux-vdso");
}

static bool is_this_binary(const LoadedObject *object)
{
    return (uintptr_t)object->dynamic - (uintptr_t)CONFIGURED(const char, image)
           < rivet_config.image_size;
}

static const LoadedSegment *segment_of_type(SegmentList segments, uint32_t type)
{
    for (size_t i = 0; i < segments.count; i++)
        if (segments.items[i].type == type)
            return &segments.items[i];
    return NULL;
}

static const LoadedObjects *loaded_objects(SegmentList program)
{
    const LoadedSegment *table = segment_of_type(program, PT_PHDR);
    const LoadedSegment *dynamic = segment_of_type(program, PT_DYNAMIC);
    if (!table || !dynamic)
        return NULL;
    uint64_t bias = (uintptr_t)program.items - table->address;
    return (const LoadedObjects *)dynamic_value((const DynamicEntry *)(bias + dynamic->address),
                                                DT_DEBUG);
}

static bool any_object_has_a_way(ObjectSurvey *survey, const LoadedObjects *objects)
{
    SegmentList program = survey->state->program_segments;
    for (const LoadedObject *object = objects->first; object; object = object->next) {
        if (object != objects->first && is_system_object(object))
            continue;
        if (!object->dynamic || !has_telling_bias(object) || names_a_way(object, &survey->budget))
            return true;
        if (!is_this_binary(object)
            && code_has_a_way(survey, object,
                              object == objects->first ? program : segments_of(object)))
            return true;
    }
    return false;
}

/* Harmless objects unload none, so the list can only grow. */
static size_t count_objects(const LoadedObjects *objects)
{
    size_t count = 0;
    for (const LoadedObject *object = objects->first; object; object = object->next)
        count++;
    return count;
}

void survey_objects(State *state)
{
    SegmentList program = state->program_segments;
    state->is_static =
        rivet_config.is_program && program.count && !segment_of_type(program, PT_INTERP);
    const LoadedObjects *objects = loaded_objects(program);
    state->object_count = objects ? count_objects(objects) : 0;
    if (!state->object_count)
        return;
    ObjectSurvey survey = {state, .memory = -1, .budget = MOST_BYTES_TO_READ};
    state->objects = any_object_has_a_way(&survey, objects) ? NULL : objects;
    close_descriptor(survey.memory);
}

bool may_be_sandboxed(const State *state)
{
    if (state->trusts_sandbox)
        return false;
    if (__atomic_load_n(&state->is_sandboxed, __ATOMIC_RELAXED) || rivet_config.hides_system_calls)
        return true;
    if (state->is_static)
        return __atomic_load_n(&state->has_mapped_code, __ATOMIC_RELAXED);
    return !state->objects || state->objects->is_changing
           || count_objects(state->objects) != state->object_count;
}

typedef struct {
    uint64_t filters, parent, name_hash;
} ProcessStatus;

static uint64_t number_after(const char *line, const char *label)
{
    uint64_t number = 0;
    for (const char *digit = after_prefix(line, label); digit && *digit >= '0' && *digit <= '9';)
        number = 10 * number + (uint64_t)(*digit++ - '0');
    return number;
}

static void read_status_line(const char *line, ProcessStatus *status)
{
    /* Before Linux 5.9 there is only the mode; later, the number follows it. */
    if (number_after(line, "Seccomp:\t"))
        status->filters = 1;
    if (number_after(line, "Seccomp_filters:\t"))
        status->filters = number_after(line, "Seccomp_filters:\t");
    status->parent += number_after(line, "PPid:\t");
    for (const char *c = after_prefix(line, "Name:"); c && *c; c++)
        status->name_hash = hash_key(status->name_hash << 8 | (uint8_t)*c);
}

/* Makes only the calls with which the loader reads a library. It runs without the lock, which
 * takes other calls, and so cannot use the buffers in State. */
static bool read_status(const char *path, ProcessStatus *status)
{
    *status = (ProcessStatus){0};
    int descriptor = open_to_read(path);
    if (descriptor < 0)
        return false;
    char block[256], line[32];
    size_t length = 0;
    for (long size; (size = SYSTEM(SYS_READ, descriptor, block, sizeof block)) > 0;) {
        for (long i = 0; i < size; i++) {
            if (block[i] == '\n') {
                line[length] = 0;
                read_status_line(line, status);
                length = 0;
            } else if (length + 1 < sizeof line) {
                line[length++] = block[i];
            }
        }
    }
    close_descriptor(descriptor);
    return true;
}

static bool read_status_of(uint32_t process, ProcessStatus *status)
{
    static const char before[] = "/proc/", after[] = "/status";
    char path[32], *start = memcpy(path + sizeof path - sizeof after, after, sizeof after);
    for (; process; process /= 10)
        *--start = (char)('0' + process % 10);
    return read_status(memcpy(start - (sizeof before - 1), before, sizeof before - 1), status);
}

/* A filter that the starting program has too, as a container's, is made for all sorts of code. */
bool has_own_filter(const State *state)
{
    ProcessStatus own, ancestor;
    if (state->trusts_sandbox || !read_status("/proc/thread-self/status", &own)
        || own.filters <= rivet_config.trusted_filters)
        return false;
    for (ancestor = own; ancestor.name_hash == own.name_hash && ancestor.filters >= own.filters;)
        if (!ancestor.parent || !read_status_of((uint32_t)ancestor.parent, &ancestor))
            return false;
    return ancestor.filters < own.filters;
}
