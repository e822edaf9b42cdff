/* Rank 1 of tests/exports/exchange.rs. */
#include "exported.h"

#define EXCHANGE(Type, advance)                                                        \
    do {                                                                               \
        Type items[3];                                                                 \
        MPI_Datatype datatype = Type##_datatype();                                     \
        describe(datatype);                                                            \
        MPI_Recv(items, 3, datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);         \
        for (int i = 0; i < 3; i++) advance(&items[i]);                                \
        MPI_Send(items, 3, datatype, 0, 0, MPI_COMM_WORLD);                            \
        MPI_Type_free(&datatype);                                                      \
    } while (0)

static_assert(alignof(Wide) == 64 && alignof(Particle) == 64 && alignof(Packed) == 1, "alignment");

static void describe(MPI_Datatype datatype) {
    int size;
    MPI_Aint lower_bound, extent;
    MPI_Type_size(datatype, &size);
    MPI_Type_get_extent(datatype, &lower_bound, &extent);
    MPI_Send((int64_t[]){size, extent}, 2, MPI_INT64_T, 0, 0, MPI_COMM_WORLD);
}

static void advance_padded(Padded *padded) {
    padded->flag++;
    padded->inner[1].value++;
}

static void advance_wide(Wide *wide) {
    wide->x++;
    wide->k++;
}

static void advance_packed(Packed *packed) {
    packed->x++;
    packed->k++;
}

static void advance_particle(Particle *p) {
    assert(p->species == Species_Electron && p->event.tag == Event_Idle);
    p->species = Species_Proton;
    for (int axis = 0; axis < 3; axis++) p->pos[axis]++;
    p->grid[1][0]++;
    p->mass++;
    p->alive = !p->alive;
    p->letter++;
    p->wave += 1;
    switch (p->cell.tag) {
    case Cell_Ghost:
        p->cell.Ghost.f0++;
        p->cell.Ghost.f1++;
    }
    /* The user's field keeps the name `tag`. */
    p->event.Hit = (Event_Hit_fields){.tag_2 = Event_Hit, .energy = 0.5, .tag = -3};
    p->counted[0].count++;
    p->counted[1].value++;
    advance_padded(&p->padded);
    p->reordered.small++;
    p->reordered.large++;
    p->reordered.medium++;
    advance_wide(&p->wide);
    p->pair.f0++;
    p->pair.f1++;
    p->type++;
}

int main(void) {
    MPI_Init(NULL, NULL);
    EXCHANGE(Particle, advance_particle);
    EXCHANGE(Padded, advance_padded);
    EXCHANGE(Wide, advance_wide);
    EXCHANGE(Packed, advance_packed);
    return MPI_Finalize();
}
