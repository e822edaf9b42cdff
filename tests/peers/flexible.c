/* Rank 1: answers each label and points from rank 0 with their negatives.
   The argument "pack" uses MPI_Pack and MPI_Unpack; any other, a struct datatype. */
#include <assert.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct label {
    double weight;
    uint8_t kind;
};

struct point {
    int16_t id;
    float x;
};

struct points {
    struct label label;
    struct point items[];
};

static void check_and_negate(struct points *points, int len) {
    assert(points->label.weight == 1.0 && points->label.kind == 3);
    points->label.weight = -1.0;
    for (int id = 0; id < len; id++) {
        assert(points->items[id].id == id && points->items[id].x == id / 2.0f);
        points->items[id].id = (int16_t)-id;
    }
}

static void move_field(int packing, char *bytes, int size, int *at, void *field, MPI_Datatype type) {
    if (packing)
        MPI_Pack(field, 1, type, bytes, size, at, MPI_COMM_WORLD);
    else
        MPI_Unpack(bytes, size, at, field, 1, type, MPI_COMM_WORLD);
}

static int move_all(int packing, char *bytes, int size, struct points *points, int len) {
    int at = 0;
    move_field(packing, bytes, size, &at, &points->label.weight, MPI_DOUBLE);
    move_field(packing, bytes, size, &at, &points->label.kind, MPI_UINT8_T);
    for (int id = 0; id < len; id++) {
        move_field(packing, bytes, size, &at, &points->items[id].id, MPI_INT16_T);
        move_field(packing, bytes, size, &at, &points->items[id].x, MPI_FLOAT);
    }
    return at;
}

static void answer_packed(struct points *points, int len) {
    int size = 64 + 16 * len;
    char *bytes = malloc(size);
    MPI_Recv(bytes, size, MPI_PACKED, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    move_all(0, bytes, size, points, len);
    check_and_negate(points, len);
    MPI_Send(bytes, move_all(1, bytes, size, points, len), MPI_PACKED, 0, 0, MPI_COMM_WORLD);
    free(bytes);
}

static void answer_by_struct(struct points *points, int len) {
    MPI_Datatype point, whole;
    MPI_Type_create_struct(2, (int[]){1, 1},
                           (MPI_Aint[]){offsetof(struct point, id), offsetof(struct point, x)},
                           (MPI_Datatype[]){MPI_INT16_T, MPI_FLOAT}, &point);
    MPI_Type_create_struct(3, (int[]){1, 1, len},
                           (MPI_Aint[]){0, offsetof(struct label, kind), offsetof(struct points, items)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_UINT8_T, point}, &whole);
    MPI_Type_commit(&whole);
    MPI_Recv(points, 1, whole, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_and_negate(points, len);
    MPI_Send(points, 1, whole, 0, 0, MPI_COMM_WORLD);
    MPI_Type_free(&whole);
    MPI_Type_free(&point);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int lengths[] = {0, 1, 30000};
    for (int round = 0; round < 3; round++) {
        struct points *points = calloc(1, sizeof *points + lengths[round] * sizeof(struct point));
        (strcmp(argv[1], "pack") == 0 ? answer_packed : answer_by_struct)(points, lengths[round]);
        free(points);
    }
    return MPI_Finalize();
}
