/* Parallel HDF5: a contiguous dataset for each job, hyperslabs, and collective transfers. */
#include <hdf5.h>

#include "peers.h"

static hid_t element(const Job *job, int packed) {
    if (!job->is_list) return H5Tcopy(H5T_NATIVE_DOUBLE);
    hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(Particle));
    hid_t position = H5Tarray_create2(H5T_NATIVE_DOUBLE, 1, (hsize_t[]){3});
    H5Tinsert(type, "id", offsetof(Particle, id), H5T_NATIVE_UINT32);
    H5Tinsert(type, "position", offsetof(Particle, position), position);
    H5Tinsert(type, "kind", offsetof(Particle, kind), H5T_NATIVE_UINT8);
    H5Tinsert(type, "mass", offsetof(Particle, mass), H5T_NATIVE_DOUBLE);
    H5Tclose(position);
    if (packed) H5Tpack(type);
    return type;
}

static void transfer_set(hid_t file, const char *name, const Job *job, int writes) {
    int axes = job->is_list ? 1 : 3, ghosts = !job->is_list;
    hsize_t global[3], start[3], shape[3], local[3], corner[3];
    for (int axis = 0; axis < axes; axis++) {
        global[axis] = job->global[axis], start[axis] = job->start[axis];
        shape[axis] = job->shape[axis], local[axis] = shape[axis] + 2 * ghosts;
        corner[axis] = ghosts;
    }
    hid_t mode = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_dxpl_mpio(mode, H5FD_MPIO_COLLECTIVE);
    hid_t in_file = H5Screate_simple(axes, global, NULL);
    hid_t in_memory = H5Screate_simple(axes, local, NULL);
    hid_t stored = element(job, job->packed), native = element(job, 0);
    hid_t set = writes ? H5Dcreate2(file, name, stored, in_file, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)
                       : H5Dopen2(file, name, H5P_DEFAULT);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, shape, NULL);
    H5Sselect_hyperslab(in_memory, H5S_SELECT_SET, corner, NULL, shape, NULL);
    if (writes) {
        CHECK(H5Dwrite(set, native, in_memory, in_file, mode, job->data) >= 0);
    } else {
        CHECK(H5Dread(set, native, in_memory, in_file, mode, job->data) >= 0);
    }
    H5Dclose(set), H5Tclose(stored), H5Tclose(native), H5Sclose(in_file), H5Sclose(in_memory);
    H5Pclose(mode);
}

static void transfer(const Job *jobs, int count, int writes) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    hid_t file = writes ? H5Fcreate(jobs->draft, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                        : H5Fopen(jobs->path, H5F_ACC_RDONLY, access);
    for (int nth = 0; nth < count; nth++) {
        char name[16];
        snprintf(name, sizeof name, "data%d", nth);
        transfer_set(file, name, &jobs[nth], writes);
    }
    /* This is what calls MPI_File_sync. */
    if (writes) CHECK(H5Fflush(file, H5F_SCOPE_GLOBAL) >= 0);
    H5Pclose(access);
    CHECK(H5Fclose(file) >= 0);
}

void peer_write_members(const Job *jobs, int count) {
    transfer(jobs, count, 1);
    commit(jobs);
}

void peer_read_members(const Job *jobs, int count) { transfer(jobs, count, 0); }

void peer_write(const Job *job) { peer_write_members(job, 1); }

void peer_read(const Job *job) { peer_read_members(job, 1); }
