/* Three times: receives 5,000 structs from rank 0, checks them, and returns them with the mass negated. */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

enum { COUNT = 5000 };

static struct padded {
    uint8_t kind;
    double mass;
    uint16_t cell;
} cells[COUNT];

int main(void) {
    int lengths[] = {1, 1, 1};
    MPI_Aint offsets[] = {offsetof(struct padded, kind), offsetof(struct padded, mass),
                          offsetof(struct padded, cell)};
    MPI_Datatype members[] = {MPI_UINT8_T, MPI_DOUBLE, MPI_UINT16_T}, datatype;
    MPI_Init(NULL, NULL);
    MPI_Type_create_struct(3, lengths, offsets, members, &datatype);
    MPI_Type_commit(&datatype);

    for (int round = 0; round < 3; round++) {
        MPI_Status status;
        int count;
        MPI_Recv(cells, COUNT, datatype, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, datatype, &count);
        if (count != COUNT) MPI_Abort(MPI_COMM_WORLD, 1);
        for (int at = 0; at < COUNT; at++) {
            int seed = 2 * at + 1;
            if (cells[at].kind != (uint8_t)seed || cells[at].mass != seed / 2.0 ||
                cells[at].cell != (uint16_t)(seed * 7))
                MPI_Abort(MPI_COMM_WORLD, 2);
            cells[at].mass = -cells[at].mass;
        }
        MPI_Send(cells, COUNT, datatype, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Type_free(&datatype);
    return MPI_Finalize();
}
