/* Rank 1: checks 100 samples from rank 0 and answers with its own, using a hand-built datatype. */
#include <assert.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

struct sample {
    double value;
    int32_t id;
};

int main(void) {
    MPI_Init(NULL, NULL);
    int lengths[] = {1, 1};
    MPI_Aint offsets[] = {offsetof(struct sample, value), offsetof(struct sample, id)};
    MPI_Datatype fields[] = {MPI_DOUBLE, MPI_INT32_T}, type;
    MPI_Type_create_struct(2, lengths, offsets, fields, &type);
    MPI_Type_commit(&type);

    struct sample samples[100];
    MPI_Status status;
    int count;
    MPI_Recv(samples, 100, type, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, type, &count);
    assert(count == 100);
    for (int id = 0; id < 100; id++) {
        assert(samples[id].value == 0.5 * id && samples[id].id == id);
        samples[id] = (struct sample){-3.0 * id, id + 1000};
    }
    MPI_Send(samples, 100, type, 0, 0, MPI_COMM_WORLD);

    MPI_Type_free(&type);
    return MPI_Finalize();
}
