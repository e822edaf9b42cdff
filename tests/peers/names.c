/* Rank 1 of tests/exports/names.rs. */
#include <complex.h>
#include <errno.h>
#include <stdio.h>

#include "exported.h"

int main(void) {
    Awkward awkward = {
        .int_2 = 1, .int_ = 2, .struct_ = 3, .errno_ = 4, .t = 5, .T = 6, .gru00f6u00dfe = 7,
        ._hidden = 8, .rs_MPI_COMM_WORLD = 9, .first = (Point){10}, .second = (Point_2){11},
    };
    MPI_Init(NULL, NULL);
    MPI_Datatype datatype = Awkward_datatype();
    MPI_Send(&awkward, 1, datatype, 0, 0, MPI_COMM_WORLD);
    MPI_Type_free(&datatype);
    return MPI_Finalize();
}
