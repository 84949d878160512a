#include "formats/perf/events.h"

#include "support/reader.h"

#include <linux/perf_event.h>

enum {
    WORD = 8,
    ATTR_FLAGS_OFFSET = 40,
    ATTR_SAMPLE_ID_ALL = 1 << 18,
    /* These are newer than some systems' headers. */
    FORMAT_LOST = 1 << 4,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_FILTERS = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN
                     | PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND
                     | PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL,
};

static uint64_t word_at(Bytes bytes, size_t offset)
{
    return fits_within(offset, WORD, bytes.size) ? load_le(bytes.data + offset, WORD) : 0;
}

/* The size of those of `fields` that a record has, at a word each. */
static size_t size_of(uint64_t present, uint64_t fields)
{
    return WORD * (size_t)__builtin_popcountll(present & fields);
}

void events_add(Events *events, Bytes attr, Bytes ids, Arena *arena)
{
    Event event = {word_at(attr, offsetof(struct perf_event_attr, sample_type)),
                   word_at(attr, offsetof(struct perf_event_attr, read_format)),
                   word_at(attr, offsetof(struct perf_event_attr, branch_sample_type)),
                   word_at(attr, ATTR_FLAGS_OFFSET) & ATTR_SAMPLE_ID_ALL};
    for (size_t at = 0; at + WORD <= ids.size; at += WORD)
        *int_map_slot(arena, &events->by_id, word_at(ids, at)) = (uint32_t)events->all.count;
    VEC_PUSH(arena, &events->all, event);
    const Event *first = &events->all.items[0];
    events->differ |= event.sample_type != first->sample_type
                      || event.read_format != first->read_format
                      || event.branch_type != first->branch_type;
    events->is_untimed |= !first->has_trailer || !(event.sample_type & PERF_SAMPLE_TIME);
}

/* What perf makes up itself has the id 0, and the first event's layout. */
static const Event *event_with_id(const Events *events, uint64_t id)
{
    uint32_t index = int_map_get(&events->by_id, id);
    if (index != NO_INDEX)
        return &events->all.items[index];
    return id ? NULL : &events->all.items[0];
}

static const Event *event_of_sample(const Events *events, Bytes body)
{
    if (!events->differ)
        return events->all.items;
    uint64_t type = events->all.items[0].sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return event_with_id(events, word_at(body, 0));
    size_t before =
        size_of(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
    return event_with_id(events, type & PERF_SAMPLE_ID ? word_at(body, before) : 0);
}

static Bytes read_array(Reader *reader, uint64_t count, size_t item_size)
{
    return read_bytes(reader, count > UINT16_MAX ? UINT64_MAX : count * item_size);
}

static void skip_counters(Reader *reader, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? read_le(reader, WORD) : 1;
    read_bytes(reader,
               size_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    read_array(reader, count, WORD + size_of(format, PERF_FORMAT_ID | FORMAT_LOST));
}

static void read_branches(Reader *reader, uint64_t type, PerfSample *sample)
{
    uint64_t count = read_le(reader, WORD);
    read_bytes(reader, size_of(type, BRANCH_HW_INDEX));
    sample->branches = read_array(reader, count, BRANCH_ENTRY_SIZE);
    /* Stacks that were made from a trace name no kind of branch at all. */
    sample->has_every_branch = !(type & PERF_SAMPLE_BRANCH_CALL_STACK)
                               && (type & PERF_SAMPLE_BRANCH_ANY || !(type & BRANCH_FILTERS));
}

bool events_parse_sample(const Events *events, Bytes body, PerfSample *sample)
{
    const Event *event = event_of_sample(events, body);
    if (!event)
        return false;
    uint64_t type = event->sample_type;
    Reader reader = reader_of(body);
    *sample = (PerfSample){.has_ip = type & PERF_SAMPLE_IP};
    read_bytes(&reader, size_of(type, PERF_SAMPLE_IDENTIFIER));
    sample->ip = read_le(&reader, size_of(type, PERF_SAMPLE_IP));
    sample->pid = (uint32_t)read_le(&reader, size_of(type, PERF_SAMPLE_TID));
    sample->time = read_le(&reader, size_of(type, PERF_SAMPLE_TIME));
    read_bytes(&reader, size_of(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID
                                          | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD));
    if (type & PERF_SAMPLE_READ)
        skip_counters(&reader, event->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->chain = read_array(&reader, read_le(&reader, WORD), WORD);
    if (type & PERF_SAMPLE_RAW)
        read_bytes(&reader, read_le(&reader, 4));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(&reader, event->branch_type, sample);
    if (events->is_untimed)
        sample->time = 0;
    return !reader.failed;
}

uint64_t events_record_time(const Events *events, Bytes body)
{
    const Event *event = events->all.items;
    if (!event || events->is_untimed)
        return 0;
    const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    if (events->differ && event->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) {
        size_t after =
            event->sample_type & PERF_SAMPLE_IDENTIFIER ? 0 : size_of(event->sample_type, after_id);
        const Event *own = event_with_id(events, word_at(body, body.size - after - WORD));
        event = own ? own : event;
    }
    return word_at(body, body.size - size_of(event->sample_type, after_id | PERF_SAMPLE_ID) - WORD);
}

uint32_t events_record_pid(const Events *events, Bytes body)
{
    const uint64_t from_pid = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID
                              | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    const Event *event = events->all.items;
    if (!event || !event->has_trailer || !(event->sample_type & PERF_SAMPLE_TID))
        return 0;
    return (uint32_t)word_at(body, body.size - size_of(event->sample_type, from_pid));
}
