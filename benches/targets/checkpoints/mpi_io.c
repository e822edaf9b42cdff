/* MPI-IO by hand: one collective call, from a datatype or from a buffer that holds the share. */
#include "peers.h"

enum { HEADER = 128, RECORD = 37 };

static MPI_Datatype subarray(const int *sizes, const int *shape, const int *start) {
    MPI_Datatype type;
    MPI_Type_create_subarray(3, sizes, shape, start, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* What one call moves from the program's own memory: an interior, or one particle. */
static MPI_Datatype in_memory(const Job *job) {
    const int *n = job->shape;
    if (!job->is_list) return subarray((int[]){n[0] + 2, n[1] + 2, n[2] + 2}, n, (int[]){1, 1, 1});
    MPI_Aint offsets[] = {offsetof(Particle, id), offsetof(Particle, position),
                          offsetof(Particle, kind), offsetof(Particle, mass)};
    MPI_Datatype types[] = {MPI_UINT32_T, MPI_DOUBLE, MPI_UINT8_T, MPI_DOUBLE}, type;
    MPI_Type_create_struct(4, (int[]){1, 3, 1, 1}, offsets, types, &type);
    MPI_Type_commit(&type);
    return type;
}

#define MOVE(memory, len) \
    (writes ? memcpy(at, memory, len) : memcpy(memory, at, len), at += (len))

static inline __attribute__((always_inline)) void pack(const Job *job, int writes) {
    char *at = job->buffer;
    size_t n[] = {job->shape[0], job->shape[1], job->shape[2]};
    if (job->is_list) {
        for (Particle *it = job->data, *end = it + n[0]; it < end; it++) {
            MOVE(&it->id, 4), MOVE(it->position, 24), MOVE(&it->kind, 1), MOVE(&it->mass, 8);
        }
        return;
    }
    for (size_t i = 1; i <= n[0]; i++) {
        for (size_t j = 1; j <= n[1]; j++) {
            MOVE((double *)job->data + (i * (n[1] + 2) + j) * (n[2] + 2) + 1, 8 * n[2]);
        }
    }
}

static void transfer(const Job *job, MPI_File file, int writes) {
    MPI_Offset offset = HEADER + (MPI_Offset)job->start[0] * RECORD;
    if (!job->is_list) {
        MPI_Datatype view = subarray(job->global, job->shape, job->start);
        MPI_File_set_view(file, HEADER, MPI_DOUBLE, view, "native", MPI_INFO_NULL);
        MPI_Type_free(&view);
        offset = 0;
    }
    MPI_Datatype own = in_memory(job), type = own;
    int count = job->is_list ? job->shape[0] : 1;
    void *memory = job->data;
    if (job->packed) {
        type = job->is_list ? MPI_BYTE : MPI_DOUBLE;
        count = job->shape[0] * (job->is_list ? RECORD : job->shape[1] * job->shape[2]);
        memory = job->buffer;
    }
    if (writes) {
        if (job->packed) pack(job, 1);
        CHECK(!MPI_File_write_at_all(file, offset, memory, count, type, MPI_STATUS_IGNORE));
    } else {
        CHECK(!MPI_File_read_at_all(file, offset, memory, count, type, MPI_STATUS_IGNORE));
        if (job->packed) pack(job, 0);
    }
    MPI_Type_free(&own);
}

void peer_write(const Job *job) {
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    CHECK(!MPI_File_open(MPI_COMM_WORLD, job->draft, mode, MPI_INFO_NULL, &file));
    transfer(job, file, 1);
    CHECK(!MPI_File_sync(file));
    MPI_File_close(&file);
    commit(job);
}

void peer_read(const Job *job) {
    MPI_File file;
    CHECK(!MPI_File_open(MPI_COMM_WORLD, job->path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    transfer(job, file, 0);
    MPI_File_close(&file);
}
