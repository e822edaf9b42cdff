//! Asks MPI what was built, and sends values through it.

use std::fmt::Debug;
use std::mem::MaybeUninit;

use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::datatype_of;
use mpi_datatype::prelude::*;

/// The size and extent of `T`'s datatype, whose lower bound must be 0.
pub fn size_and_extent<T: MpiDatatype>() -> (usize, usize) {
    let datatype = datatype_of::<T>().unwrap().as_raw();
    let (mut size, mut lower, mut extent) = (0, 0, 0);
    // SAFETY: the type is live.
    unsafe {
        ffi::MPI_Type_size_x(datatype, &mut size);
        ffi::MPI_Type_get_extent(datatype, &mut lower, &mut extent);
    }
    assert_eq!(lower, 0);
    (size as usize, extent as usize)
}

/// The type as MPI decodes it: `offset:count*item` for each block of the struct, and its extent.
pub fn signature<T: MpiDatatype>() -> String {
    decode(datatype_of::<T>().unwrap().as_raw())
}

fn decode(mut datatype: ffi::MPI_Datatype) -> String {
    let (mut ints, mut addresses, mut types, mut combiner, mut extent) = (0, 0, 0, 0, 0);
    // SAFETY: the type is live, and each buffer has the size that MPI asked for.
    unsafe {
        ffi::MPI_Type_get_envelope(datatype, &mut ints, &mut addresses, &mut types, &mut combiner);
        if ints + addresses + types == 0 {
            let (mut name, mut len) = ([0u8; 256], 0);
            ffi::MPI_Type_get_name(datatype, name.as_mut_ptr().cast(), &mut len);
            return String::from_utf8_lossy(&name[4..len as usize]).to_lowercase();
        }
        ffi::MPI_Type_get_extent(datatype, &mut 0, &mut extent);
        let mut counts = vec![0; ints as usize];
        let mut offsets = vec![0; addresses as usize];
        let mut items = vec![datatype; types as usize];
        ffi::MPI_Type_get_contents(
            datatype,
            ints,
            addresses,
            types,
            counts.as_mut_ptr(),
            offsets.as_mut_ptr(),
            items.as_mut_ptr(),
        );
        let mut names = Vec::new();
        for item in items {
            datatype = item;
            names.push(decode(item));
            if names.last().unwrap().starts_with('{') {
                ffi::MPI_Type_free(&mut datatype);
            }
        }
        if ints == 0 {
            return format!("{}/{extent}", names[0].rsplit_once('/').unwrap().0);
        }
        let blocks: Vec<String> = (0..names.len())
            .map(|at| format!("{}:{}*{}", offsets[at], counts[at + 1], names[at]))
            .collect();
        format!("{{{}}}/{extent}", blocks.join(" "))
    }
}

/// Sends `values` from rank 0 to rank 1, into memory between guard bytes, and as a message.
pub fn assert_travels<T: MpiDatatype + PartialEq + Debug>(
    world: &SimpleCommunicator,
    values: &[T],
) {
    const GUARD: u8 = 0xa5;
    assert_eq!(size_and_extent::<T>(), (T::LAYOUT.wire_size(), size_of::<T>()), "{}", T::LAYOUT);
    if world.rank() == 0 {
        world.process_at_rank(1).send(as_buffer(values));
        world.process_at_rank(1).send_message(values).unwrap();
        return;
    }
    let (len, source) = (values.len(), world.process_at_rank(0));
    let mut memory: Vec<MaybeUninit<T>> = (0..len + 2).map(|_| MaybeUninit::uninit()).collect();
    let datatype = datatype_of::<T>().unwrap();
    // SAFETY: the guards are initialised, and MPI writes every field of the values between them.
    let (received, guards) = unsafe {
        let start = memory.as_mut_ptr().cast::<T>();
        start.write_bytes(GUARD, len + 2);
        source.receive_into(&mut mpi::datatype::DynBufferMut::from_raw(
            start.add(1),
            len as i32,
            datatype,
        ));
        let guard = |at| std::slice::from_raw_parts(start.add(at).cast::<u8>(), size_of::<T>());
        (std::slice::from_raw_parts(start.add(1), len), [guard(0), guard(len + 1)].concat())
    };
    assert_eq!(received, values);
    assert!(guards.iter().all(|&byte| byte == GUARD), "bytes beside the slice changed");
    assert_eq!(source.receive_message::<Vec<T>>().unwrap().0, values);
}
