/* Zoltan's unstructured communication. An item whose receiver is negative is not sent. */
#include <stddef.h>
#include <zoltan_comm.h>

enum { TAG = 100 };

ZOLTAN_COMM_OBJ *plan_new(int count, int *receivers, int *coming) {
    ZOLTAN_COMM_OBJ *plan;
    Zoltan_Comm_Create(&plan, count, receivers, MPI_COMM_WORLD, TAG, coming);
    return plan;
}

void plan_run_once(ZOLTAN_COMM_OBJ *plan, char *items, int item_bytes, char *arrivals) {
    Zoltan_Comm_Do(plan, TAG + 1, items, item_bytes, arrivals);
    Zoltan_Comm_Destroy(&plan);
}
