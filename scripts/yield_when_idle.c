/* MPICH over UCX spins while it waits, and has no setting against it. With more ranks than cores,
 * every message then costs a scheduler time slice. Preloaded, this makes a waiting rank yield. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

enum { POLLS_BEFORE_YIELD = 64 };

unsigned ucp_worker_progress(void *worker) {
    static _Thread_local unsigned (*progress)(void *);
    static _Thread_local unsigned idle_polls;
    if (!progress) {
        /* By name, because Python loads MPI outside the global scope that RTLD_NEXT searches. */
        progress = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_progress");
    }
    unsigned events = progress(worker);
    if (events == 0 && ++idle_polls % POLLS_BEFORE_YIELD == 0) {
        sched_yield();
    }
    return events;
}
