/* PETSc's two ways to fill ghosts, on the benchmark's own arrays of doubles. */
#include <petscdmda.h>
#include <petscsf.h>

#define CHECK(call) PetscCallAbort(PETSC_COMM_WORLD, call)

typedef struct {
    PetscSF forest;
    MPI_Datatype cell;
    DM grid;
    Vec local;
} Peer;

void peer_initialize(void) {
    CHECK(PetscOptionsSetValue(NULL, "-no_signal_handler", NULL));
    CHECK(PetscInitializeNoArguments());
}

void peer_finalize(void) { PetscFinalize(); }

/* `ghosts` has three numbers for each: its index, its owner and its index there. */
Peer *forest_new(size_t len, size_t count, const size_t *ghosts, size_t doubles) {
    Peer *peer = calloc(1, sizeof *peer);
    PetscInt *leaves;
    PetscSFNode *roots;
    CHECK(PetscMalloc1(count, &leaves));
    CHECK(PetscMalloc1(count, &roots));
    for (size_t nth = 0; nth < count; nth++) {
        leaves[nth] = ghosts[3 * nth];
        roots[nth] = (PetscSFNode){.rank = ghosts[3 * nth + 1], .index = ghosts[3 * nth + 2]};
    }
    CHECK(PetscSFCreate(PETSC_COMM_WORLD, &peer->forest));
    CHECK(PetscSFSetFromOptions(peer->forest));
    CHECK(PetscSFSetGraph(peer->forest, len, count, leaves, PETSC_OWN_POINTER, roots,
                          PETSC_OWN_POINTER));
    CHECK(PetscSFSetUp(peer->forest));
    peer->cell = MPI_DOUBLE;
    if (doubles > 1) {
        MPI_Type_contiguous(doubles, MPI_DOUBLE, &peer->cell);
        MPI_Type_commit(&peer->cell);
    }
    return peer;
}

void forest_update(Peer *peer, const void *from, void *to) {
    CHECK(PetscSFBcastBegin(peer->forest, peer->cell, from, to, MPI_REPLACE));
    CHECK(PetscSFBcastEnd(peer->forest, peer->cell, from, to, MPI_REPLACE));
}

void forest_accumulate(Peer *peer, const void *from, void *to) {
    CHECK(PetscSFReduceBegin(peer->forest, peer->cell, from, to, MPI_SUM));
    CHECK(PetscSFReduceEnd(peer->forest, peer->cell, from, to, MPI_SUM));
}

/* Builds a forest whose leaves follow its roots, takes one step, and drops it. */
void forest_once(size_t owned, size_t count, const int *owners, const int *indices, double *array) {
    PetscSF forest;
    PetscSFNode *roots;
    CHECK(PetscMalloc1(count, &roots));
    for (size_t nth = 0; nth < count; nth++) {
        roots[nth] = (PetscSFNode){.rank = owners[nth], .index = indices[nth]};
    }
    CHECK(PetscSFCreate(PETSC_COMM_WORLD, &forest));
    CHECK(PetscSFSetType(forest, PETSCSFBASIC));
    CHECK(PetscSFSetGraph(forest, owned, count, NULL, PETSC_OWN_POINTER, roots, PETSC_OWN_POINTER));
    CHECK(PetscSFBcastBegin(forest, MPI_DOUBLE, array, array + owned, MPI_REPLACE));
    CHECK(PetscSFBcastEnd(forest, MPI_DOUBLE, array, array + owned, MPI_REPLACE));
    CHECK(PetscSFDestroy(&forest));
}

/* The axes of `global` are the slowest first, and `array` has ghosts on all sides. */
Peer *grid_new(const size_t *global, size_t axis, size_t width, int periodic, size_t doubles,
               double *array) {
    Peer *peer = calloc(1, sizeof *peer);
    DMBoundaryType edge[3] = {DM_BOUNDARY_GHOSTED, DM_BOUNDARY_GHOSTED, DM_BOUNDARY_GHOSTED};
    PetscInt ranks[3] = {1, 1, 1};
    ranks[axis] = 2;
    if (periodic) edge[axis] = DM_BOUNDARY_PERIODIC;
    if (global[0] == 1) {
        CHECK(DMDACreate2d(PETSC_COMM_WORLD, edge[2], edge[1], DMDA_STENCIL_STAR, global[2],
                           global[1], ranks[2], ranks[1], doubles, width, NULL, NULL, &peer->grid));
    } else {
        CHECK(DMDACreate3d(PETSC_COMM_WORLD, edge[2], edge[1], edge[0], DMDA_STENCIL_STAR,
                           global[2], global[1], global[0], ranks[2], ranks[1], ranks[0], doubles,
                           width, NULL, NULL, NULL, &peer->grid));
    }
    CHECK(DMSetUp(peer->grid));
    CHECK(DMCreateLocalVector(peer->grid, &peer->local));
    CHECK(VecPlaceArray(peer->local, array));
    return peer;
}

void grid_update(Peer *peer, const void *from, void *to) {
    (void)from, (void)to;
    CHECK(DMLocalToLocalBegin(peer->grid, peer->local, INSERT_VALUES, peer->local));
    CHECK(DMLocalToLocalEnd(peer->grid, peer->local, INSERT_VALUES, peer->local));
}

void peer_delete(Peer *peer) {
    if (peer->grid) {
        CHECK(VecResetArray(peer->local));
        CHECK(VecDestroy(&peer->local));
        CHECK(DMDestroy(&peer->grid));
    } else {
        CHECK(PetscSFDestroy(&peer->forest));
        if (peer->cell != MPI_DOUBLE) MPI_Type_free(&peer->cell);
    }
    free(peer);
}
