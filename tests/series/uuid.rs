use mpi_datatype::prelude::*;
use mpi_datatype::{from_bytes, to_bytes};

use super::library::Uuid;
use crate::assert_pinned;

#[test]
fn a_uuid_is_a_datatype() {
    #[derive(MpiDatatype, Debug, PartialEq)]
    #[repr(C)]
    struct Job(Uuid, u8);

    let id = Uuid::from_bytes(std::array::from_fn(|index| index as u8));
    assert_pinned(&id, &["000102030405060708090a0b0c0d0e0f"], "7b58c6a7842b0b10");
    assert_eq!(from_bytes(&to_bytes(&Job(id, 7)).unwrap()), Ok(Job(id, 7)));
}
