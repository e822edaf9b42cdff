//! Gives a new checkpoint the access of the one that it replaces, and never more.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

const SET_USER_ID: u32 = 0o4000;
const OWNER: u32 = 0o700;
const ALL: u32 = 0o7777;

/// Who may use a file.
pub(super) struct Access {
    user: u32,
    group: u32,
    mode: u32,
    /// `None` if they could not be read.
    acls: Option<acl::Acls>,
}

impl Access {
    pub(super) fn of(path: &Path, about: &Metadata) -> Self {
        let acls = acl::Acls::of(path).ok();
        Self { user: about.uid(), group: about.gid(), mode: about.mode() & ALL, acls }
    }

    /// `file` is one that only its owner can use so far.
    pub(super) fn grant(&self, file: &File) -> io::Result<()> {
        // Only root may keep the owner, only a member the group, and some file systems neither.
        _ = fchown(file, Some(self.user), None);
        _ = fchown(file, None, Some(self.group));
        let now = file.metadata()?;
        let keeps_group = now.gid() == self.group;
        // Under an ACL, the group's bits of the mode are only a mask, and say nothing by themselves.
        let keeps_acls = self
            .acls
            .as_ref()
            .is_some_and(|acls| (keeps_group || acls.is_empty()) && acls.apply(file).is_ok());
        let mut mode = match (keeps_acls, keeps_group) {
            (true, true) => self.mode,
            (true, false) => for_another_group(self.mode),
            (false, _) => self.mode & OWNER,
        };
        if now.uid() != self.user {
            mode &= !SET_USER_ID;
        }
        // Some file systems refuse any change, and NFS may rewrite an ACL for one.
        if file.metadata()?.mode() & ALL != mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(())
    }
}

/// Anybody may have moved into the group or out of it, so each class gets what both had.
fn for_another_group(mode: u32) -> u32 {
    let common = mode >> 3 & mode & 0o7;
    mode & OWNER | common << 3 | common
}

#[cfg(target_os = "linux")]
mod acl {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    use rustix::io::Errno;

    const POSIX: &str = "system.posix_acl_access";
    const NFS4: &str = "system.nfs4_acl";
    /// Linux's limit for an attribute.
    const LONGEST: usize = 64 << 10;

    /// A file's access control lists, as the kernel shows them.
    pub(super) struct Acls {
        posix: Option<Vec<u8>>,
        nfs4: Option<Vec<u8>>,
    }

    impl Acls {
        pub(super) fn of(path: &Path) -> io::Result<Self> {
            let read = |name| {
                let mut value = vec![0; LONGEST];
                match getxattr(path, name, &mut value[..]) {
                    Ok(len) => Ok(Some(value[..len].to_vec())),
                    Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
                    Err(error) => Err(error),
                }
            };
            Ok(Self { posix: read(POSIX)?, nfs4: read(NFS4)? })
        }

        pub(super) fn is_empty(&self) -> bool {
            self.posix.is_none() && self.nfs4.is_none()
        }

        /// Replaces those that `file` has inherited from its directory.
        pub(super) fn apply(&self, file: &File) -> io::Result<()> {
            match &self.posix {
                Some(acl) => fsetxattr(file, POSIX, acl, XattrFlags::empty())?,
                None => match fremovexattr(file, POSIX) {
                    Ok(()) | Err(Errno::NODATA | Errno::NOTSUP) => {}
                    Err(error) => return Err(error.into()),
                },
            }
            if let Some(acl) = &self.nfs4 {
                fsetxattr(file, NFS4, acl, XattrFlags::empty())?;
            }
            Ok(())
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod acl {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub(super) struct Acls;

    impl Acls {
        pub(super) fn of(_: &Path) -> io::Result<Self> {
            Ok(Self)
        }

        pub(super) fn is_empty(&self) -> bool {
            true
        }

        pub(super) fn apply(&self, _: &File) -> io::Result<()> {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_group_gets_no_more_than_anybody_had() {
        let modes = [0o640, 0o664, 0o604, 0o2666].map(for_another_group);
        assert_eq!(modes, [0o600, 0o644, 0o600, 0o666]);
    }
}
