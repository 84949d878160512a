/* Only the headers are read, and with pread: the file may be huge, or be overwritten meanwhile. */
#include "record/mapped_file.h"

#include "record/mount_source.h"
#include "support/reader.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Both are read onto the stack. Linkers write about a dozen segments, and put the build-id among
 * the first notes. */
enum { MAX_SEGMENTS = 64, MAX_NOTES_SIZE = 4096 };

static Bytes find_build_id(Bytes notes, uint64_t alignment)
{
    Reader reader = reader_of(notes);
    while (reader_left(&reader)) {
        uint64_t name_size = read_le(&reader, 4), size = read_le(&reader, 4);
        uint64_t type = read_le(&reader, 4);
        Bytes name = read_bytes(&reader, name_size);
        reader_seek(&reader, align_up(reader.position, alignment));
        Bytes contents = read_bytes(&reader, size);
        if (!reader.failed && type == NT_GNU_BUILD_ID && name.size == sizeof ELF_NOTE_GNU
            && memcmp(name.data, ELF_NOTE_GNU, name.size) == 0)
            return contents;
        reader_seek(&reader, align_up(reader.position, alignment));
    }
    return (Bytes){0};
}

static bool read_build_id(int descriptor, BuildId *id)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (pread(descriptor, &header, sizeof header, 0) != sizeof header
        || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    ssize_t size = pread(descriptor, segments, MIN(header.e_phnum, MAX_SEGMENTS) * sizeof *segments,
                         (off_t)header.e_phoff);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *segments && !id->size; i++) {
        if (segments[i].p_type != PT_NOTE)
            continue;
        uint8_t notes[MAX_NOTES_SIZE];
        ssize_t count = pread(descriptor, notes, MIN(segments[i].p_filesz, sizeof notes),
                              (off_t)segments[i].p_offset);
        Bytes found =
            find_build_id((Bytes){notes, (size_t)MAX(count, 0)}, segments[i].p_align == 8 ? 8 : 4);
        id->size = (uint8_t)MIN(found.size, sizeof id->bytes);
        if (id->size)
            memcpy(id->bytes, found.data, id->size);
    }
    return true;
}

bool file_build_id(const char *path, BuildId *id)
{
    *id = (BuildId){0};
    /* Opening a device may have effects, so the file is looked at first. */
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool is_elf = read_build_id(descriptor, id);
    close(descriptor);
    return is_elf;
}

static bool try_path(const char *path, MappingStart *mapping)
{
    struct stat status;
    BuildId id;
    if (stat(path, &status) || status.st_ino != mapping->inode || !file_build_id(path, &id))
        return false;
    if (id.size) {
        mapping->build_id = id;
        mapping->header.misc |= MISC_MMAP_BUILD_ID;
    }
    return true;
}

/* The process may be in a container, or have ended, and its files may have been replaced. */
static void add_build_id(MappingStart *mapping, const char *path)
{
    char inside[PATH_MAX + 32], program[32], mapped[80];
    snprintf(inside, sizeof inside, "/proc/%u/root%s", mapping->pid, path);
    snprintf(program, sizeof program, "/proc/%u/exe", mapping->pid);
    snprintf(mapped, sizeof mapped, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
             mapping->start, mapping->start + mapping->size);
    const char *const paths[] = {inside, path, program, mapped};
    for (size_t i = 0; mapping->inode && i < COUNT_OF(paths); i++)
        if (try_path(paths[i], mapping))
            return;
}

/* `rivet run` mounts FOLDER/PATH over PATH. Whoever reads the recording sees the original at PATH,
 * and needs the file that ran. */
static bool find_in_folder(const MappingStart *mapping, const char *path, LastFolder *folder,
                           char source[PATH_MAX])
{
    struct stat status;
    /* This needs no process, and a short one may have ended by now. */
    if (folder->path[0] && snprintf(source, PATH_MAX, "%s%s", folder->path, path) < PATH_MAX
        && stat(source, &status) == 0 && status.st_ino == mapping->inode)
        return true;
    if (!mount_source_find(mapping->pid, path, source) || strlen(source) <= strlen(path))
        return false;
    int length = (int)(strlen(source) - strlen(path));
    if (strcmp(source + length, path) != 0)
        return false;
    snprintf(folder->path, sizeof folder->path, "%.*s", length, source);
    return true;
}

void mapping_put(MappingStart mapping, const char *path, RecordTrailer trailer, LastFolder *folder,
                 Buffer *out)
{
    char source[PATH_MAX];
    if (mapping.inode && find_in_folder(&mapping, path, folder, source))
        path = source;
    add_build_id(&mapping, path);
    event_put_record(out, (Bytes){(const uint8_t *)&mapping, sizeof mapping}, path, trailer);
}
