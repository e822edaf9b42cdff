/* What the hand-written MPI-IO and HDF5 peers share. peers.rs has the same definitions. */
#include <fcntl.h>
#include <libgen.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    uint32_t id;
    double position[3];
    uint8_t kind;
    double mass;
} Particle;

/* A box of doubles with one layer of ghosts, or on the first axis alone, a share of particles. */
typedef struct {
    int global[3], start[3], shape[3];
    int is_list;
    /* Whether to take the peer's second route, which drops ghosts or padding itself. */
    int packed;
    const char *path, *draft;
    void *data;
    /* Room for the whole share, kept from call to call. */
    char *buffer;
} Job;

#define CHECK(condition) \
    if (!(condition)) fprintf(stderr, "failed: %s\n", #condition), MPI_Abort(MPI_COMM_WORLD, 1)

/* As a checkpoint must, once the draft is synced and closed. */
static void commit(const Job *job) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        char path[4096];
        CHECK(rename(job->draft, job->path) == 0);
        snprintf(path, sizeof path, "%s", job->path);
        int directory = open(dirname(path), O_RDONLY);
        CHECK(fsync(directory) == 0);
        close(directory);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}
