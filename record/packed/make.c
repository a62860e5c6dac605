#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/text.h"
#include "record/packed/make.h"
#include "record/packed/rows.h"
#include "record/packed/writer.h"

struct packed_pass {
    struct packed_outcome *outcome;
    struct packed_writer *writer; /* or else the next two */
    const struct packed_file *file;
    struct packed_rows *rows;
    size_t n_faults;
    bool unsupported, differs, faults_differ;
};

static void count_sample(struct packed_outcome *outcome, const struct rec_sample *sample)
{
    outcome->last_wall = sample->wall;
    if (!outcome->n_samples++) {
        outcome->first_wall = sample->wall;
        snprintf(outcome->host, sizeof outcome->host, "%s", sample->header->host);
    }
    for (size_t i = 0; i < sample->n_tables; i++) {
        const struct rec_rows *rows = sample->tables[i];
        for (size_t cell = rows->read ? rec_rows_cells(rows) : 0; cell > 0; cell--)
            outcome->n_values += rows->present.items[cell - 1] != 0;
    }
}

static void count_fault(struct packed_outcome *outcome, enum rec_fault fault)
{
    outcome->damaged |= fault == REC_DAMAGED;
    outcome->cut_short |= fault == REC_CUT_SHORT;
}

int packed_pass_sample(struct packed_pass *pass, const struct rec_sample *sample)
{
    count_sample(pass->outcome, sample);
    if (pass->writer)
        return packed_writer_add(pass->writer, sample);
    int result = packed_rows_match(pass->rows, sample);
    pass->differs |= !result;
    return result < 0 ? result : pass->differs ? -ECANCELED : 0;
}

static bool faults_equal(const struct packed_fault *a, const struct packed_fault *b)
{
    return a->fault == b->fault && a->sample == b->sample && a->in_values == b->in_values &&
           a->position == b->position && text_equal(a->type, b->type) &&
           text_equal(a->unit, b->unit) && text_equal(a->cause, b->cause);
}

void packed_pass_fault(struct packed_pass *pass, struct packed_fault fault)
{
    fault.sample = pass->outcome->n_samples;
    count_fault(pass->outcome, fault.fault);
    pass->unsupported |= fault.fault == REC_UNSUPPORTED;
    if (pass->n_faults == PACKED_MAX_FAULTS)
        return;
    if (pass->writer)
        packed_writer_add_fault(pass->writer, &fault); /* a failure sticks */
    else
        pass->faults_differ |= pass->n_faults >= pass->file->n_faults ||
                               !faults_equal(&fault, &pass->file->faults[pass->n_faults]);
    pass->n_faults++;
}

static int walk(const struct packed_input *input, struct packed_pass *pass)
{
    *pass->outcome = (struct packed_outcome){0};
    int result = input->walk(input, pass);
    return !result && pass->unsupported ? -ENOTSUP : result;
}

static void note_damage(void *context, enum rec_fault fault, uint64_t position, const char *cause)
{
    (void)fault, (void)position, (void)cause;
    ((struct packed_pass *)context)->differs = true;
}

static int compare(const struct packed_input *input, struct packed_pass *pass)
{
    struct rec_complaints complaints = {note_damage, pass};
    int result = packed_check_spares(pass->file, complaints);
    if (!result && !(pass->rows = packed_rows_new(pass->file, complaints)))
        result = -ENOMEM;
    if (!result)
        result = walk(input, pass);
    packed_rows_free(pass->rows);
    if (pass->differs || result < 0)
        return pass->differs ? PACKED_DIFFERS : result;
    if (pass->outcome->n_samples < pass->file->n_samples)
        return PACKED_GOES_ON;
    return pass->faults_differ || pass->n_faults != pass->file->n_faults ? PACKED_DIFFERS
                                                                         : PACKED_EQUALS;
}

static int survey(struct packed_pass *pass)
{
    struct rec_complaints complaints = {note_damage, pass};
    struct packed_rows *rows = packed_rows_new(pass->file, complaints);
    const struct rec_sample *sample;
    int result = rows ? packed_check_spares(pass->file, complaints) : -ENOMEM;
    while (!result && (result = packed_rows_next(rows, &sample)) > 0) {
        result = packed_rows_values(rows, NULL);
        count_sample(pass->outcome, sample);
    }
    packed_rows_free(rows);
    pass->outcome->damaged = pass->differs;
    for (size_t i = 0; i < pass->file->n_faults; i++)
        count_fault(pass->outcome, pass->file->faults[i].fault);
    return result < 0 ? result : !pass->differs;
}

/* Compares it with the input if there is one, and else surveys it. */
static int examine(const struct packed_input *input, const void *data, size_t size,
                   struct packed_outcome *outcome)
{
    struct packed_pass pass = {.outcome = outcome};
    struct packed_file *file;
    int result = packed_open((struct packed_source){NULL, data, size},
                             (struct rec_complaints){note_damage, &pass}, &file);
    if (result < 0)
        return result;
    pass.file = file;
    result = input ? compare(input, &pass) : survey(&pass);
    packed_close(file);
    return result;
}

int packed_compare(const struct packed_input *input, const void *data, size_t size,
                   struct packed_outcome *outcome)
{
    return examine(input, data, size, outcome);
}

int packed_survey(const void *data, size_t size, struct packed_outcome *outcome)
{
    *outcome = (struct packed_outcome){0};
    return examine(NULL, data, size, outcome);
}

static int append(void *context, const void *data, size_t size)
{
    struct bytes *out = context;
    if (bytes_reserve(out, out->size + size) < 0)
        return -ENOMEM;
    memcpy(out->data + out->size, data, size);
    bytes_finish(out, out->size + size);
    return 0;
}

static int write_all(const struct packed_input *input, struct bytes *out,
                     struct packed_outcome *outcome)
{
    char size[24], crc[24];
    snprintf(size, sizeof size, "%zu", input->size);
    snprintf(crc, sizeof crc, "%" PRIu32, libdeflate_crc32(0, input->data, input->size));
    const struct rec_fact origin[] = {{PACKED_SOURCE_FORMAT, input->format},
                                      {PACKED_SOURCE_BYTES, size},
                                      {PACKED_SOURCE_CRC, crc}};
    struct packed_pass pass = {.outcome = outcome};
    out->size = 0;
    pass.writer = packed_writer_new((struct packed_sink){append, out},
                                    (struct rec_facts){origin, COUNT_OF(origin)});
    int result = pass.writer ? walk(input, &pass) : -ENOMEM;
    if (!result)
        result = outcome->n_samples ? packed_writer_finish(pass.writer) : -ENODATA;
    packed_writer_free(pass.writer);
    return result;
}

int packed_make(const struct packed_input *input, struct bytes *out, struct packed_outcome *outcome,
                struct js_error *error)
{
    *outcome = (struct packed_outcome){0};
    int result = write_all(input, out, outcome);
    if (!result)
        result = packed_compare(input, out->data, out->size, outcome);
    switch (result) {
    case PACKED_EQUALS:
        return 0;
    case -ENOMEM:
        return error_no_memory(error);
    case -ENODATA:
        return error_set(error, ENODATA, "it holds no samples");
    case -ENOTSUP:
        return error_set(error, ENOTSUP,
                         "a newer jobstats wrote it, and packing would lose what this one cannot "
                         "read; upgrade it");
    case -E2BIG:
        return error_set(error, E2BIG, "a packed file holds at most %d samples and %d MiB of index",
                         PACKED_MAX_SAMPLES, PACKED_MAX_INDEX >> 20);
    default:
        return error_set(error, EIO, "reading back the packed file did not give the same samples");
    }
}

bool packed_source_bytes(const struct packed_file *file, uint64_t *size, uint32_t *crc)
{
    const char *size_text = rec_fact(file->origin, PACKED_SOURCE_BYTES);
    const char *crc_text = rec_fact(file->origin, PACKED_SOURCE_CRC);
    uint64_t number;
    if (!size_text || !crc_text || !text_to_u64(size_text, size) || !text_to_u64(crc_text, &number))
        return false;
    *crc = (uint32_t)number;
    return true;
}
