/* Rank 1 of tests/exports/exchange.rs. The first two headers both define Padded. */
#include "padded.h"
#include "particle.h"
#include "huge.h"
#include "huge.h"

int main(void) {
    MPI_Init(NULL, NULL);
    Huge items[2] = {{.tag = Huge_Low}, {.Id = {.tag = Huge_Id, .f0 = 3}}};
    items[1].Id.f0 = (items[1].Id.f0 << 100) + 4;
    MPI_Datatype datatype = Huge_datatype();
    MPI_Send(items, 2, datatype, 0, 0, MPI_COMM_WORLD);
    MPI_Type_free(&datatype);
    return MPI_Finalize();
}
