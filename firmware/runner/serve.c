/* The request loop. */
#include "frames.h"
#include "runner.h"

#ifndef __ARM_FEATURE_MVE
#define __ARM_FEATURE_MVE 0
#endif

extern const uint8_t kh_image[], kh_image_end[];
extern const uint64_t kh_identity;

/* The host writes this through the probe, to learn if the link reaches the same board. */
KEPT volatile uint32_t kh_nonce;

/* The last reply, kept so that a host that missed it can ask again. */
KEPT static union {
    header_record header;
    uint8_t bytes[KH_FRAME_BYTES + FRAME_CHECK_BYTES];
} reply;
KEPT static size_t reply_size;
KEPT static bool greeted;
KEPT static uint8_t request[FRAME_ENCODED_SIZE(KH_FRAME_BYTES)];

static bool has_mpu, in_batch;

static void restart(void)
{
    reset_variables();
    crc_init();
    has_mpu = protection_init();
}

static bool append(const void *bytes, size_t size)
{
    if (size > KH_FRAME_BYTES - reply_size)
        return false;
    __builtin_memcpy(reply.bytes + reply_size, bytes, size);
    reply_size += size;
    return true;
}

static void send(uint8_t *payload, size_t size)
{
    link_turn_around();
    frame_encode(payload, size, link_send);
    link_flush();
}

static uint16_t features(void)
{
    uint16_t all = (has_mpu ? FEATURE_MPU : 0) | (can_fence() ? FEATURE_FENCES : 0);
#ifdef __ARM_FEATURE_DSP
    all |= FEATURE_DSP;
#endif
#ifdef __ARM_FP
    all |= FEATURE_FPU;
#endif
    all |= __ARM_FEATURE_MVE & 1 ? FEATURE_MVE : 0;
    return all | (__ARM_FEATURE_MVE & 2 ? FEATURE_MVE_FLOAT : 0);
}

static void greet(const hello_record *hello)
{
    greeting_record greeting = {
        .version = WIRE_VERSION,
        .identity = kh_identity,
        .checksum = crc_update(0, kh_image, (size_t)(kh_image_end - kh_image)),
        .nonce = kh_nonce,
        .features = features(),
        .arena = (uint32_t)(kh_arena_end - kh_arena),
        .frame = KH_FRAME_BYTES,
        .kernels = (uint16_t)(kh_kernels_end - kh_kernels),
    };
    greeted = true;
    append(&greeting, sizeof greeting);
    for (size_t index = hello->first_kernel; index < greeting.kernels; index++) {
        const kh_kernel *kernel = &kh_kernels[index];
        size_t name_size = __builtin_strlen(kernel->op) + 1;
        if (1 + name_size > KH_FRAME_BYTES - reply_size)
            break;
        append(&kernel->types, 1);
        append(kernel->op, name_size);
    }
}

static void append_report(void)
{
    reply.header.kind = KIND_REPORT;
    append(log_text, report.log);
    append(&report, sizeof report);
}

static bool in_arena(uint32_t offset, size_t size)
{
    size_t arena = (size_t)(kh_arena_end - kh_arena);
    return offset <= arena && size <= arena - offset;
}

static void put(const put_record *where, size_t size)
{
    if (!in_arena(where->offset, size))
        return;
    uint8_t *cursor = kh_arena, *end = kh_arena + where->offset + size;
    __builtin_memcpy(end - size, where + 1, size);
    if (where->trials && ((const trial_record *)cursor)->steps == DO_INSPECT)
        restart(); /* what a trial with no passes is for */
    report = (report_record){0};
    in_batch = true;
    for (int left = where->trials; left--;) {
        bool inspect = ((const trial_record *)cursor)->steps & DO_INSPECT;
        outcome_record outcome;
        bool clean = run_trial(&cursor, end, !left, &outcome);
        if (clean)
            append(&outcome, sizeof outcome);
        if (!clean || inspect) {
            append_report();
            break;
        }
    }
    in_batch = false;
}

static void answer(int kind, const void *body, size_t size)
{
    const get_record *get = body;
    if (kind == KIND_HELLO && size >= sizeof(hello_record))
        greet(body);
    else if (kind == KIND_PUT && size >= sizeof(put_record))
        put(body, size - sizeof(put_record));
    else if (kind == KIND_GET && size >= sizeof *get && in_arena(get->offset, get->size))
        append(kh_arena + get->offset, get->size);
    else if (kind == KIND_RESTART)
        restart();
}

static void handle(header_record *header, size_t size)
{
    bool known = greeted && header->run == reply.header.run;
    uint16_t ahead = (uint16_t)(header->sequence - reply.header.sequence);
    if (header->kind > KIND_AGAIN || (known && ahead > 1))
        return; /* our own echo, or a late copy of an old request */
    if (known && !ahead) {
        send(reply.bytes, reply_size);
    } else if (header->kind == KIND_AGAIN || (!known && header->kind != KIND_HELLO)) {
        header->kind = header->kind == KIND_AGAIN ? KIND_MISSED : KIND_STRANGER;
        send((uint8_t *)header, sizeof *header);
    } else {
        reply.header = (header_record){header->run, header->sequence, KIND_ANSWER};
        reply_size = sizeof reply.header;
        answer(header->kind, header + 1, size - sizeof *header);
        send(reply.bytes, reply_size);
    }
}

static void __attribute__((noreturn)) serve(void)
{
    for (;;) {
        size_t size = frame_decode(request, link_receive(request, sizeof request));
        if (size >= sizeof(header_record))
            handle((header_record *)request, size);
    }
}

void serve_from_boot(void)
{
    greeted = false;
    restart();
    serve();
}

void serve_after_fault(void)
{
    if (!in_batch)
        serve_from_boot();
    append_report();
    restart();
    send(reply.bytes, reply_size);
    serve();
}
