/* PETSc's DMSwarm, with one field that holds a whole atom. */
#include <petscdmswarm.h>

#define CHECK(call) PetscCallAbort(PETSC_COMM_WORLD, call)

enum { SPARE = 16 };

_Static_assert(sizeof(PetscInt) == sizeof(int), "the benchmark writes ranks as ints");

void peer_initialize(void) {
    CHECK(PetscOptionsSetValue(NULL, "-no_signal_handler", NULL));
    CHECK(PetscInitializeNoArguments());
}

void peer_finalize(void) { PetscFinalize(); }

/* Its spare room is small, since it clears all of that for each point that it adds or removes. */
DM swarm_new(size_t count, size_t atom_bytes) {
    DM swarm;
    CHECK(DMCreate(PETSC_COMM_WORLD, &swarm));
    CHECK(DMSetType(swarm, DMSWARM));
    CHECK(DMSwarmInitializeFieldRegister(swarm));
    CHECK(DMSwarmRegisterUserStructField(swarm, "atom", atom_bytes));
    CHECK(DMSwarmFinalizeFieldRegister(swarm));
    CHECK(DMSwarmSetLocalSizes(swarm, count, SPARE));
    return swarm;
}

/* Gives the number of atoms. The arrays stay where they are until the next migration. */
size_t swarm_arrays(DM swarm, void **atoms, void **ranks) {
    PetscInt count;
    CHECK(DMSwarmGetLocalSize(swarm, &count));
    CHECK(DMSwarmGetField(swarm, "atom", NULL, NULL, atoms));
    CHECK(DMSwarmRestoreField(swarm, "atom", NULL, NULL, NULL));
    CHECK(DMSwarmGetField(swarm, DMSwarmField_rank, NULL, NULL, ranks));
    CHECK(DMSwarmRestoreField(swarm, DMSwarmField_rank, NULL, NULL, NULL));
    return count;
}

void swarm_migrate(DM swarm) { CHECK(DMSwarmMigrate(swarm, PETSC_TRUE)); }

void swarm_delete(DM swarm) { CHECK(DMDestroy(&swarm)); }
