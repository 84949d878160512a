/* What rivet and the supervisor say to each other, in packets on a socket. */
#ifndef RIVET_LAUNCH_SUPERVISOR_PROTOCOL_H
#define RIVET_LAUNCH_SUPERVISOR_PROTOCOL_H

#include "support/basics.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Any change to a file, or to its rights, gives it another version. */
typedef struct {
    uint64_t device, inode, size;
    int64_t change_seconds, change_nanoseconds;
} FileVersion;

static inline FileVersion file_version(const struct stat *status)
{
    return (FileVersion){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                         status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
}

static inline bool file_version_equal(FileVersion a, FileVersion b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Each names the members of a Notice that it sets, beside `thread` and `command`. */
typedef enum {
    /* The thread waits for an answer to these two. */
    NOTICE_LOADING,       /* `file`, `version`, `path` */
    NOTICE_MADE_WRITABLE, /* `ticket`, `offsets`, `address`, `may_be_data`; with its memory */

    NOTICE_MAPPED_AGAIN,   /* `ticket`, `offsets` */
    NOTICE_UNKNOWN_LOADER, /* `path`: something else than a loader mapped its code */
    NOTICE_NOT_REPLACED,   /* `ticket`, `error`: the thread runs the original */
    NOTICE_NOT_COUNTED,    /* `ticket`, and `error` or else 0 for a sandbox */
    NOTICE_HIDDEN,         /* `error`: the thread's files and memory cannot be looked at */
    NOTICE_DEBUGGED,       /* another tracer has the thread */
    NOTICE_LEFT_RUNNING,
    NOTICE_LAST,

    /* The command was not started. */
    NOTICE_NO_TRACING, /* `error` */
    NOTICE_NO_FILTER,  /* `error` */
} NoticeKind;

enum { COMMAND_NAME_SIZE = 16 };

typedef struct {
    NoticeKind kind;
    pid_t thread;
    int error;
    uint32_t file; /* the supervisor's number for this version of it */
    uint64_t ticket;
    FileVersion version;
    Range offsets;    /* in the file */
    uint64_t address; /* of the first of them, in the thread's memory */
    bool may_be_data; /* the mapping neither is nor becomes executable */
    char command[COMMAND_NAME_SIZE];
    char path[PATH_MAX];
} Notice;

/* The descriptors that come with ORDER_REPLACE. */
enum {
    PASSED_STAND_IN,
    PASSED_ORIGINAL,
    PASSED_COUNTERS,
    PASSED_CONVERSION,
    PASSED_COUNT,
};

typedef enum {
    ORDER_KEEP,     /* `file` is loaded as it is */
    ORDER_REPLACE,  /* `file`, `ticket`, `code` */
    ORDER_CONTINUE, /* `thread`, after NOTICE_MADE_WRITABLE */
    /* After any of these, nothing more is asked or replaced. */
    ORDER_FINISH,
    ORDER_LIST_RUNNING, /* answered by notices, of which NOTICE_LAST is the last */
    ORDER_TERMINATE,    /* SIGTERM for every process that is left */
} OrderKind;

typedef struct {
    OrderKind kind;
    uint32_t file;
    uint64_t ticket;
    Range code;
    pid_t thread;
} SupervisorOrder;

/* From the child that will become the command, with the filter's listener. */
typedef struct {
    pid_t process;
    int error; /* of installing the filter */
} Greeting;

/* These allocate nothing. At most PASSED_COUNT descriptors go with a packet. */
bool packet_send(int socket, const void *packet, size_t size, const int *descriptors, size_t count);

/* False once the other side has closed. Descriptors that did not come are -1. */
bool packet_receive(int socket, void *packet, size_t size, int *descriptors, size_t count);

#endif
