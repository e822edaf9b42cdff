/* Zoltan's ways to build an exchange. Each takes one step on an array of `owned` doubles and then
   `count` ghosts, and drops what it has built. */
#include <stdint.h>
#include <stdlib.h>
#include <zoltan_comm.h>
#include <zoltan_dd.h>

enum { TAG = 100, ID_WORDS = sizeof(uint64_t) / sizeof(ZOLTAN_ID_TYPE) };

static double *gathered(const double *array, const int *indices, int count) {
    double *values = malloc(count * sizeof *values);
    for (int nth = 0; nth < count; nth++) values[nth] = array[indices[nth]];
    return values;
}

void by_sends(size_t owned, size_t count, int *receivers, int *indices, double *array) {
    ZOLTAN_COMM_OBJ *plan;
    int coming;
    Zoltan_Comm_Create(&plan, count, receivers, MPI_COMM_WORLD, TAG, &coming);
    double *values = gathered(array, indices, count);
    Zoltan_Comm_Do(plan, TAG + 1, (char *)values, sizeof *values, (char *)(array + owned));
    free(values);
    Zoltan_Comm_Destroy(&plan);
}

void by_owners(size_t owned, size_t count, int *owners, int *indices, double *array) {
    ZOLTAN_COMM_OBJ *plan;
    int wanted;
    Zoltan_Comm_Create(&plan, count, owners, MPI_COMM_WORLD, TAG, &wanted);
    int *asked = malloc(wanted * sizeof *asked);
    Zoltan_Comm_Do(plan, TAG + 1, (char *)indices, sizeof *indices, (char *)asked);
    double *values = gathered(array, asked, wanted);
    Zoltan_Comm_Do_Reverse(plan, TAG + 2, (char *)values, sizeof *values, NULL,
                           (char *)(array + owned));
    free(values);
    free(asked);
    Zoltan_Comm_Destroy(&plan);
}

void by_ids(size_t owned, size_t count, uint64_t *owned_ids, uint64_t *ghost_ids, double *array) {
    Zoltan_DD_Directory *directory;
    int *own = malloc(owned * sizeof *own);
    int *owners = malloc(count * sizeof *owners), *indices = malloc(count * sizeof *indices);
    for (size_t nth = 0; nth < owned; nth++) own[nth] = nth;
    Zoltan_DD_Create(&directory, MPI_COMM_WORLD, ID_WORDS, 0, 0, owned, 0);
    /* The index travels as the part. */
    Zoltan_DD_Update(directory, (ZOLTAN_ID_PTR)owned_ids, NULL, NULL, own, owned);
    Zoltan_DD_Find(directory, (ZOLTAN_ID_PTR)ghost_ids, NULL, NULL, indices, count, owners);
    Zoltan_DD_Destroy(&directory);
    by_owners(owned, count, owners, indices, array);
    free(indices);
    free(owners);
    free(own);
}
