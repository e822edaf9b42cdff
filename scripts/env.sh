# Chooses an MPI installation. The other scripts source this file after setting $root.
#
#   MPI         openmpi, mpich or intel; by default, the family of the mpiexec that is found
#   MPI_PREFIX  an installation outside PATH, such as a conda environment
#   MPICC, MPICXX, MPIFORT, MPIEXEC   override single tools
# shellcheck shell=bash

fail() {
    echo "error: $*" >&2
    exit 1
}

# Debian installs both families side by side, as mpicc.openmpi and mpicc.mpich.
mpi_tool() {
    local tool=${MPI_PREFIX:+$MPI_PREFIX/bin/}$1
    if command -v "$tool.${MPI:-}" >/dev/null; then echo "$tool.$MPI"; else echo "$tool"; fi
}

# Prints nothing for a launcher that is missing or of no known family.
family_of_launcher() {
    case $("$1" --version 2>&1) in
        *"Open MPI"* | *OpenRTE* | *open-mpi*) echo openmpi ;;
        *"Intel(R) MPI"*) echo intel ;;
        *HYDRA*) echo mpich ;;
    esac
}

# Fails unless the tool exists and the launcher is not of another family. The mpi crate would
# silently build against another MPI, and every process would be rank 0 of 1. Sets $family.
require_mpi() {
    command -v "$1" >/dev/null || fail "$1 was not found; run: MPI=$MPI scripts/install mpi"
    family=$(family_of_launcher "$MPIEXEC")
    [ "${family:-$MPI}" = "$MPI" ] ||
        fail "$MPIEXEC belongs to $family, not $MPI; set MPIEXEC or MPI_PREFIX, or run: MPI=$MPI scripts/install mpi"
}

# Keeps all traffic on shared memory, loopback or the bridge of scripts/on-hosts, also that of a doc
# test, which has no launcher.
stay_on_this_host() {
    local interface=lo
    [ "${MPI_TRANSPORT:-}" != hosts ] || interface=cluster
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader # Open MPI 5 still accepts this name for sm.
    export UCX_TLS=self,sm MPIR_CVAR_NUM_CLIQUES=1
    case $MPI:${MPI_TRANSPORT:-shm} in
        openmpi:shm) ;;
        openmpi:tcp) export OMPI_MCA_btl=self,tcp ;;
        # Left alone, Open MPI takes UCX only where it finds a fast network.
        openmpi:ucx)
            export OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
            ;;
        openmpi:ofi)
            export OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi OMPI_MCA_mtl_ofi_provider_include='tcp;ofi_rxm'
            export FI_PROVIDER=tcp,ofi_rxm FI_TCP_IFACE=lo
            ;;
        openmpi:hosts) export OMPI_MCA_btl=self,vader,tcp ;;
        mpich:hosts) export UCX_TLS=self,sm,tcp UCX_NET_DEVICES=cluster FI_PROVIDER=tcp ;;
        mpich:shm) export FI_PROVIDER=shm ;;
        mpich:two-hosts) export FI_PROVIDER=shm MPIR_CVAR_NUM_CLIQUES=2 ;;
        intel:shm) export I_MPI_FABRICS=shm ;;
        intel:tcp) export I_MPI_FABRICS=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo ;;
        *)
            fail "MPI_TRANSPORT is '$MPI_TRANSPORT'; it must be shm, or else tcp, ucx or ofi" \
                "with Open MPI, two-hosts with MPICH, or tcp with Intel MPI"
            ;;
    esac
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_osc=^ucx OMPI_MCA_ess_singleton_isolated=1
    export OMPI_MCA_btl_tcp_if_include=$interface OMPI_MCA_oob_tcp_if_include=$interface
    export HYDRA_IFACE=$interface I_MPI_HYDRA_BOOTSTRAP=fork I_MPI_HYDRA_IFACE=lo
}

case ${MPICC:-} in
    *.openmpi | *.mpich) MPI=${MPI:-${MPICC##*.}} ;;
    /usr/bin/*) ;;
    */bin/mpicc) MPI_PREFIX=${MPI_PREFIX:-${MPICC%/bin/mpicc}} ;;
esac
MPI=${MPI:-$(family_of_launcher "${MPIEXEC:-$(mpi_tool mpiexec)}")}
case ${MPI:=openmpi} in
    openmpi | mpich | intel) ;;
    *) fail "MPI is '$MPI'; it must be openmpi, mpich or intel" ;;
esac

# Cargo does not rebuild when the MPI changes, so each installation has a directory of its own.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target/$MPI${MPI_PREFIX:+-$(basename "$MPI_PREFIX")}}

# No system package holds Intel MPI, so scripts/install puts it here unless it is on PATH.
own_intel=$root/target/impi
if [ "$MPI" = intel ] && [ -z "${MPI_PREFIX:-}" ] &&
    [ "$(family_of_launcher "${MPIEXEC:-mpiexec}")" != intel ]; then
    MPI_PREFIX=$own_intel
fi

export MPI
export MPICC=${MPICC:-$(mpi_tool mpicc)}
export MPICXX=${MPICXX:-$(mpi_tool mpicxx)}
export MPIFORT=${MPIFORT:-$(mpi_tool "$([ "$MPI" = intel ] && echo mpif90 || echo mpifort)")}
export MPIEXEC=${MPIEXEC:-$(mpi_tool mpiexec)}

if [ -n "${MPI_PREFIX:-}" ]; then
    export MPI_PREFIX
    [ "$MPI" != intel ] || export I_MPI_ROOT=$MPI_PREFIX
    # Without a run path, the system's MPI library would be loaded instead.
    export LD_RUN_PATH=$MPI_PREFIX/lib
    run_path="-Clink-arg=-Wl,-rpath,$MPI_PREFIX/lib"
    [[ ${RUSTFLAGS:-} == *"$run_path"* ]] || export RUSTFLAGS="${RUSTFLAGS:-} $run_path"
    [[ ${RUSTDOCFLAGS:-} == *"$run_path"* ]] || export RUSTDOCFLAGS="${RUSTDOCFLAGS:-} $run_path"
    # conda's wrappers name conda's compilers, which are a separate package.
    if [ -d "$MPI_PREFIX/conda-meta" ]; then
        # Fortran modules suit only the compiler's own version.
        fortran=$(command -v "$MPI_PREFIX/bin/gfortran" || echo gfortran)
        export OMPI_CC=${OMPI_CC:-gcc} OMPI_CXX=${OMPI_CXX:-g++} OMPI_FC=${OMPI_FC:-$fortran}
        export MPICH_CC=${MPICH_CC:-gcc} MPICH_CXX=${MPICH_CXX:-g++} MPICH_FC=${MPICH_FC:-$fortran}
    fi
fi
