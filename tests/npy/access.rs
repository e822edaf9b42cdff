//! Rewriting a checkpoint gives nobody access who had none.
#![cfg(target_os = "linux")]

use std::ffi::{CStr, CString};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use launcher::on_ranks;

use crate::faults::{directory, refuse_call, target};
use crate::grid::write_list;
use crate::samples::number;

const OWN: &CStr = c"system.posix_acl_access";
const INHERITED: &CStr = c"system.posix_acl_default";

/// The owner may read and write, and one other user may read. The group may not, though the mode
/// shows the mask in its place.
fn one_reader() -> Vec<u8> {
    let entry = |tag: u16, rights: u16, id: u32| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    let (version, nobody) = (2_u32.to_le_bytes().to_vec(), u32::MAX);
    let (owner, reader) = (entry(0x01, 6, nobody), entry(0x02, 4, 4321));
    let (group, mask) = (entry(0x04, 0, nobody), entry(0x10, 4, nobody));
    [version, owner, reader, group, mask, entry(0x20, 0, nobody)].concat()
}

fn set_acl(path: &Path, name: &CStr, acl: &[u8]) {
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the strings end in NUL, and the value has this length.
    let code =
        unsafe { libc::setxattr(path.as_ptr(), name.as_ptr(), acl.as_ptr().cast(), acl.len(), 0) };
    assert_eq!(code, 0, "{}", io::Error::last_os_error());
}

fn acl_and_mode() -> (Option<Vec<u8>>, u32) {
    let (path, mut acl) = (CString::new(target().as_os_str().as_bytes()).unwrap(), [0; 256]);
    // SAFETY: the strings end in NUL, and the buffer has this length.
    let len =
        unsafe { libc::getxattr(path.as_ptr(), OWN.as_ptr(), acl.as_mut_ptr().cast(), acl.len()) };
    let mode = fs::metadata(target()).unwrap().permissions().mode() & 0o7777;
    (usize::try_from(len).ok().map(|len| acl[..len].to_vec()), mode)
}

#[test]
fn an_acl_is_kept_or_else_only_the_owner_has_access() {
    on_ranks(1, |world| {
        write_list(world, &target(), 3, number);
        set_acl(&target(), OWN, &one_reader());
        write_list(world, &target(), 4, number);
        assert_eq!(acl_and_mode(), (Some(one_reader()), 0o640));

        refuse_call(libc::SYS_fsetxattr, libc::EPERM);
        write_list(world, &target(), 5, number);
        assert_eq!(acl_and_mode(), (None, 0o600));
    });
}

#[test]
fn only_a_new_file_inherits_the_directory_s_acl() {
    on_ranks(1, |world| {
        write_list(world, &target(), 3, number);
        fs::set_permissions(target(), Permissions::from_mode(0o640)).unwrap();
        set_acl(&directory(), INHERITED, &one_reader());
        write_list(world, &target(), 4, number);
        assert_eq!(acl_and_mode(), (None, 0o640));

        fs::remove_file(target()).unwrap();
        write_list(world, &target(), 5, number);
        assert_eq!(acl_and_mode(), (Some(one_reader()), 0o640));
    });
}
