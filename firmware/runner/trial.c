/* One trial: lays a case out in guarded slots, runs its kernel, and checks what that touched. */
#include "frames.h"
#include "slots.h"

#define MAX_TENSORS (WIRE_MAX_INPUTS + 1)
#define MAX_SCRATCH 8
#define FAR_GUARD_BYTES 1024
#define FAR_GUARD_PART 64
#define FAR_GUARD_FILL 0xC9

typedef struct {
    const tensor_record *record;
    uint32_t recipe_first, fingerprint;
    uint8_t *home;          /* its slot in the arena */
    const uint8_t *content; /* where its data is now, or NULL if not yet made */
} operand;

report_record report;

static const trial_record *trial;
static kh_tensor tensors[MAX_TENSORS];
static operand operands[MAX_TENSORS];
static slot slots[MAX_TENSORS + MAX_SCRATCH];
static int slot_count;
static uint8_t *scratch_start, *scratch_next;

static size_t bits_of(int32_t type)
{
    static const uint8_t bits[] = KH_TYPE_BITS;
    return bits[type];
}

static uint8_t *read_tensor(uint8_t *at, int index)
{
    const tensor_record *record = operands[index].record = (const tensor_record *)at;
    const word *words = (const word *)(at + sizeof *record);
    kh_tensor *tensor = &tensors[index];
    tensor->type = record->type;
    tensor->rank = record->rank;
    tensor->count = 1;
    for (int axis = 0; axis < KH_MAX_RANK; axis++)
        tensor->count *= tensor->shape[axis] = axis < record->rank ? (int32_t)*words++ : 1;
    tensor->zero_point = record->zero_point;
    tensor->scale_count = record->scales;
    tensor->scales = (const float *)words;
    tensor->scale = record->scales ? tensor->scales[0] : 0;
    words += record->scales;
    if (record->source > SOURCE_BYTES)
        operands[index].recipe_first = *words++;
    slots[index].size = ((size_t)tensor->count * bits_of(tensor->type) + 7) / 8;
    return (uint8_t *)words;
}

static uint8_t this_pass(uint8_t fill)
{
    return report.during == DO_MISALIGNED ? (uint8_t)~fill : fill;
}

static void choose_place(int index)
{
    slot *s = &slots[index];
    size_t element = (bits_of(tensors[index].type) + 7) / 8;
    size_t step = element > KH_ALIGNMENT ? element : KH_ALIGNMENT;
    size_t offset = report.during == DO_ALIGNED ? 0 : operands[index].record->offset;
    s->start = operands[index].home;
    s->end = s->start + slot_size(s->size);
    s->data = s->start + WIRE_GUARD_BYTES + offset;
    s->fill = this_pass(trial->around);

    if (report.during == DO_FENCED && index < trial->inputs) {
        uint8_t *spare = s->end - WIRE_SLOT_ALIGNMENT;
        uint8_t *fence = raise_fence(index, slot_size(s->size), spare);
        if (fence) {
            s->data = (uint8_t *)((uintptr_t)(fence - trial->slack - s->size) & -step);
            if (fence != spare) {
                s->start = (uint8_t *)((uintptr_t)(s->data - WIRE_GUARD_BYTES) & ~3u);
                s->end = fence;
            }
        }
    }
    tensors[index].data = s->data;
}

/* Last to first, since the last trial's slots lie over the bytes that were sent for them. */
static void lay_out(uint32_t piece)
{
    for (int index = trial->inputs; index >= 0; index--) {
        slot *s = &slots[index];
        operand *o = &operands[index];
        choose_place(index);
        if (o->record->source == SOURCE_KERNEL)
            __builtin_memset(s->data, this_pass(trial->in_output), s->size);
        else if (o->content)
            __builtin_memmove(s->data, o->content, s->size);
        else
            expand_recipe(&tensors[index], s->size, o->record->source, o->recipe_first, piece);
        o->content = s->data;
        fill_guards(s);
        if (index < trial->inputs)
            o->fingerprint = fingerprint(s);
    }
    slot_count = trial->inputs + 1;
    scratch_next = scratch_start;
}

size_t kh_scratch_available(void)
{
    size_t left = (size_t)(kh_arena_end - scratch_next);
    return left > WIRE_SLOT_MARGIN ? left - WIRE_SLOT_MARGIN : 0;
}

void *kh_scratch(size_t bytes)
{
    if (slot_count == trial->inputs + 1 + MAX_SCRATCH)
        kh_abort("kh_scratch() gives a kernel at most 8 buffers");
    if (bytes > INT32_MAX / 2)
        kh_abort("kh_scratch() was asked for a negative or absurd size");
    uint8_t *start = scratch_next;
    if (slot_size(bytes) > (size_t)(kh_arena_end - start)) {
        report.amount = (int32_t)(start - kh_arena) + (int32_t)slot_size(bytes);
        abandon_kernel(FINDING_NO_ROOM);
    }
    scratch_next += slot_size(bytes);
    slot *s = &slots[slot_count++];
    *s = (slot){start, start + WIRE_GUARD_BYTES, scratch_next, bytes, this_pass(trial->around)};
    fill_guards(s);
    return __builtin_memset(s->data, this_pass(trial->in_scratch), bytes);
}

static bool found(int finding, int subject)
{
    report.finding = (uint8_t)finding;
    report.subject = (uint8_t)subject;
    return false;
}

/* The output comes first: a long overrun of it may well have damaged its neighbours too. */
static bool memory_intact(void)
{
    for (int n = 0; n < slot_count; n++) {
        int index = (trial->inputs + n) % slot_count;
        if (!guards_intact(&slots[index]))
            return found(FINDING_STRAY_WRITE, index);
        if (index < trial->inputs && fingerprint(&slots[index]) != operands[index].fingerprint)
            return found(FINDING_INPUT_CHANGED, index);
    }
    return true;
}

/* Continues the CRC in `outcome` over the output. */
static bool run_pass(const kh_case *c, uint32_t piece, outcome_record *outcome)
{
    const slot *output = &slots[trial->inputs];
    lay_out(piece);
    report.log = 0;
    kh_status status =
        run_supervised(&kh_kernels[trial->kernel], c, trial->ticks, trial->steps & DO_MEASURE);
    lower_fences();
    if (!memory_intact())
        return false;
    if (status == STATUS_DECLINED && decline_reason) {
        *outcome = (outcome_record){true, (uintptr_t)decline_reason};
        decline_reason = NULL;
    } else if (status != KH_OK) {
        report.amount = status;
        return found(FINDING_ERROR_STATUS, 0);
    } else {
        outcome->value = crc_update(outcome->value, output->data, output->size);
    }
    report.output = (uint32_t)(output->data - kh_arena);
    return true;
}

static bool run_piece(const kh_case *c, uint32_t piece, outcome_record *outcome)
{
    const outcome_record before = *outcome;
    unsigned passes = trial->steps & (DO_ALIGNED | DO_MISALIGNED | (can_fence() ? DO_FENCED : 0));
    for (int index = 0; index < trial->inputs; index++)
        if (operands[index].record->source != SOURCE_BYTES)
            operands[index].content = NULL;
    for (bool first = true; passes && !outcome->declined; passes &= passes - 1, first = false) {
        outcome_record now = before;
        report.during = (uint8_t)(passes & -passes);
        if (!run_pass(c, piece, &now))
            return false;
        if (!first && !now.declined && now.value != outcome->value)
            return found(FINDING_PASSES_DIFFER, 0);
        *outcome = now;
    }
    return true;
}

bool run_trial(uint8_t **cursor, uint8_t *batch_end, bool last, outcome_record *outcome)
{
    trial = (const trial_record *)*cursor;
    uint8_t *at = *cursor + sizeof *trial;
    for (int index = 0; index <= trial->inputs; index++)
        at = read_tensor(at, index);
    kh_case c = {tensors, trial->inputs, &tensors[trial->inputs], at, NULL};
    at += 4 * trial->attribute_words;
#ifdef KH_TRIALS_HAVE_MODELS
    c.model = at + 4;
    at += 4 + round_up(*(const word *)at, 4);
#endif

    uint8_t *home = (uint8_t *)round_up((uintptr_t)(last ? at : batch_end), WIRE_SLOT_ALIGNMENT);
    for (int index = 0; index <= trial->inputs; index++) {
        operands[index].home = home;
        home += slot_size(slots[index].size);
        operands[index].content = at;
        if (operands[index].record->source == SOURCE_BYTES)
            at += round_up(slots[index].size, 4);
    }
    *cursor = at;
    if (home > kh_arena_end) {
        report.amount = (int32_t)(home - kh_arena);
        return found(FINDING_NO_ROOM, 0);
    }

    /* A write that is a row out would jump the output's guard. Where there is room, it lands here. */
    scratch_start = home + (kh_arena_end - home > 32 * FAR_GUARD_BYTES ? FAR_GUARD_BYTES : 0);
    const slot beyond = {home, home, scratch_start, 0, FAR_GUARD_FILL};
    /* Most of it is filled already, by the trial before, and an emulator reads faster than it writes. */
    for (uint8_t *part = home; part < scratch_start; part += FAR_GUARD_PART)
        if (!all_equal(part, part + FAR_GUARD_PART, FAR_GUARD_FILL))
            __builtin_memset(part, FAR_GUARD_FILL, FAR_GUARD_PART);

    *outcome = (outcome_record){0};
    for (uint32_t piece = 0; piece < 1u << trial->pieces_log2 && !outcome->declined; piece++)
        if (!run_piece(&c, piece, outcome))
            return false;
    if (guards_intact(&beyond))
        return true;
    const slot *output = &slots[trial->inputs];
    int32_t gap = (int32_t)(home - (output->data + output->size));
    report.first += gap;
    report.last += gap;
    return found(FINDING_STRAY_WRITE, trial->inputs);
}
