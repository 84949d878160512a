#include "profile/application.h"

#include "support/sort.h"
#include "support/text.h"

#include <limits.h>

bool profiled_path_is_plain(const char *path)
{
    const char *name = base_name(path);
    if (path[0] != '/' || strlen(path) >= PATH_MAX)
        return false;
    if (strstr(path, "/../") || strstr(path, "/./") || strstr(path, "//"))
        return false;
    return name[0] && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

int profiled_build_order(const ProfiledBuild *a, const ProfiledBuild *b)
{
    int order = strcmp(a->path, b->path);
    order = order ? order : strcmp(a->build_id, b->build_id);
    return order ? order : strcmp(a->soname, b->soname);
}

/* Where a build is, or belongs. */
static size_t place_of(const ApplicationProfile *application, const ProfiledBuild *build)
{
    size_t low = 0;
    for (size_t high = application->builds.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (profiled_build_order(&application->builds.items[middle], build) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static ProfiledBuild *find_build(const ApplicationProfile *application, const ProfiledBuild *build)
{
    size_t at = place_of(application, build);
    return at < application->builds.count
                   && !profiled_build_order(&application->builds.items[at], build)
               ? &application->builds.items[at]
               : NULL;
}

static ProfiledBuild *insert_build(ApplicationProfile *application, const ProfiledBuild *build)
{
    Arena *arena = application->arena;
    ProfiledBuild empty = {arena_format(arena, "%s", build->path),
                           arena_format(arena, "%s", build->build_id),
                           arena_format(arena, "%s", build->soname), .profile.arena = arena};
    size_t at = place_of(application, build);
    VEC_RESERVE(arena, &application->builds, 1);
    ProfiledBuild *place = &application->builds.items[at];
    memmove(place + 1, place, (application->builds.count++ - at) * sizeof *place);
    *place = empty;
    return place;
}

void application_profile_add(ApplicationProfile *application, const ProfiledBuild *build)
{
    ProfiledBuild *sum = find_build(application, build);
    sum = sum ? sum : insert_build(application, build);
    sum->work.branches = saturating_add(sum->work.branches, build->work.branches);
    sum->work.samples = saturating_add(sum->work.samples, build->work.samples);
    named_append(&sum->profile, &build->profile, true);
    named_tidy_if_grown(&sum->profile);
}

void application_profile_append(ApplicationProfile *application, const ApplicationProfile *from)
{
    VEC_EACH (build, &from->builds)
        application_profile_add(application, build);
    application->other_samples = saturating_add(application->other_samples, from->other_samples);
    time_append(&application->time, &from->time, application->arena);
    time_tidy(&application->time);
}

void application_profile_subtract(ApplicationProfile *application, const ApplicationProfile *other)
{
    size_t kept = 0;
    VEC_EACH (build, &application->builds) {
        const ProfiledBuild *subtracted = find_build(other, build);
        if (subtracted) {
            build->work.branches -= MIN(build->work.branches, subtracted->work.branches);
            build->work.samples -= MIN(build->work.samples, subtracted->work.samples);
            named_subtract(&build->profile, &subtracted->profile);
            named_tidy(&build->profile);
        }
        if (build->profile.records.count)
            application->builds.items[kept++] = *build;
    }
    application->builds.count = kept;
    application->other_samples -= MIN(application->other_samples, other->other_samples);
    time_subtract(&application->time, &other->time);
}

ApplicationProfile application_profile_without_time(ApplicationProfile *application, Arena *arena)
{
    ApplicationProfile view = {arena, .other_samples = application->other_samples};
    VEC_EACH (build, &application->builds) {
        named_tidy(&build->profile);
        VEC_PUSH(arena, &view.builds, *build);
        VEC_LAST(&view.builds)->profile.time = (TimeTable){0};
    }
    return view;
}

Work application_profile_work(const ApplicationProfile *application)
{
    Work total = {.samples = application->other_samples};
    VEC_EACH (build, &application->builds) {
        total.branches = saturating_add(total.branches, build->work.branches);
        total.samples = saturating_add(total.samples, build->work.samples);
    }
    return total;
}

double work_share(Work part, Work total)
{
    double of_branches = (double)part.branches / (double)MAX(total.branches, 1);
    double of_samples = (double)part.samples / (double)MAX(total.samples, 1);
    return (of_branches + of_samples) / (total.branches && total.samples ? 2 : 1);
}

ProfiledFileVec application_profile_files(const ApplicationProfile *application, Arena *arena)
{
    typedef struct {
        ProfiledFile file;
        double greatest; /* of its builds' shares */
        uint64_t rank;
    } RankedFile;
    const double ranks_in_whole = 0x1p52;
    Work total = application_profile_work(application);
    VEC(RankedFile) ranked = {0};
    VEC_EACH (build, &application->builds) {
        if (!ranked.count || strcmp(VEC_LAST(&ranked)->file.path, build->path) != 0)
            VEC_PUSH(arena, &ranked, (RankedFile){.file.path = build->path, .greatest = -1});
        RankedFile *last = VEC_LAST(&ranked);
        double share = work_share(build->work, total);
        if (share > last->greatest) {
            last->greatest = share;
            last->file.build_id = build->build_id;
            last->file.soname = build->soname;
        }
        last->file.build_count++;
        last->file.share += share;
        last->rank = ~(uint64_t)(last->file.share * ranks_in_whole);
    }
    SORT_BY(arena, ranked.items, ranked.count, rank);
    ProfiledFileVec files = {0};
    VEC_EACH (entry, &ranked)
        VEC_PUSH(arena, &files, entry->file);
    return files;
}

const char *profiled_soname(const Image *binary, Arena *arena)
{
    const Elf64_Dyn *entry = image_dynamic_entry(binary, DT_SONAME);
    Bytes names = binary->dynsym.names;
    if (!entry || entry->d_un.d_val >= names.size)
        return "";
    const char *name = (const char *)names.data + entry->d_un.d_val;
    return base_name(arena_string(arena, name, strnlen(name, names.size - entry->d_un.d_val)));
}

/* How many whole components two absolute paths share at their ends. */
static unsigned shared_components(const char *a, const char *b)
{
    unsigned count = 0;
    for (size_t i = strlen(a), j = strlen(b); i && j && a[i - 1] == b[j - 1]; i--, j--)
        count += a[i - 1] == '/';
    return count;
}

/* The greater, the surer it is that a build is of the binary. 0 if nothing says so. */
static uint64_t likeness(const ProfiledBuild *build, const ProfiledBuild *binary)
{
    bool has_id = build->build_id[0] && strcmp(build->build_id, binary->build_id) == 0;
    bool has_soname = build->soname[0] && strcmp(build->soname, binary->soname) == 0;
    if (has_id)
        return UINT64_MAX;
    unsigned components = shared_components(build->path, binary->path);
    /* Of /bin/sh and /usr/bin/sh, the first is the one that ROOT/bin/sh ends with. */
    bool is_whole = components == shared_components(build->path, build->path);
    return (uint64_t)components << 2 | (uint64_t)is_whole << 1 | has_soname;
}

ProfiledBuildVec application_profile_find(const ApplicationProfile *application,
                                          const ProfiledBuild *binary, Arena *arena)
{
    uint64_t best = 0;
    VEC_EACH (build, &application->builds)
        best = MAX(best, likeness(build, binary));
    StringMap paths = {0};
    VEC_EACH (build, &application->builds)
        if (best && likeness(build, binary) == best)
            *string_map_slot(arena, &paths, build->path, strlen(build->path)) = 0;
    ProfiledBuildVec found = {0};
    VEC_EACH (build, &application->builds)
        if (string_map_get(&paths, build->path, strlen(build->path)) != NO_INDEX)
            VEC_PUSH(arena, &found, build);
    return found;
}
