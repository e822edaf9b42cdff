//! The memory limits that a container or a batch system has set. Shared pages count towards them,
//! and the kernel kills a process that exceeds one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Where one version of cgroups keeps its figures.
struct Version {
    /// As /proc/self/cgroup names it.
    controller: &'static str,
    mount: &'static str,
    limit_file: &'static str,
    /// The rows of `memory.stat` that, unlike the page cache, the kernel cannot just discard.
    held_rows: [&'static str; 2],
}

static VERSIONS: [Version; 2] = [
    Version {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit_file: "memory.limit_in_bytes",
        held_rows: ["total_rss", "total_shmem"],
    },
    Version {
        controller: "",
        mount: "sys/fs/cgroup",
        limit_file: "memory.max",
        held_rows: ["anon", "shmem"],
    },
];

/// Version 1 writes a number above this for no limit.
const UNLIMITED: u64 = 1 << 62;

/// A cgroup that has this process, and a limit.
struct Limited {
    directory: PathBuf,
    version: &'static Version,
    limit: u64,
}

impl Limited {
    fn room(&self) -> u64 {
        let stat = fs::read_to_string(self.directory.join("memory.stat")).unwrap_or_default();
        let rows = stat.lines().filter_map(|row| row.split_once(' '));
        let held = rows.filter(|(name, _)| self.version.held_rows.contains(name));
        held.filter_map(|(_, bytes)| bytes.parse().ok()).fold(self.limit, u64::saturating_sub)
    }
}

/// This process's cgroups and all above them. A container has its own at the mount point.
fn limited_groups(root: &Path) -> Vec<Limited> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let mut groups = Vec::new();
    for membership in memberships.lines() {
        let [_, controllers, path] = membership.splitn(3, ':').collect::<Vec<_>>()[..] else {
            continue;
        };
        let is_named =
            |version: &&Version| controllers.split(',').any(|name| name == version.controller);
        let Some(version) = VERSIONS.iter().find(is_named) else { continue };
        for group in Path::new(path.trim_start_matches('/')).ancestors() {
            let directory = root.join(version.mount).join(group);
            let text = fs::read_to_string(directory.join(version.limit_file)).unwrap_or_default();
            let limit = text.trim().parse().ok().filter(|&limit| limit < UNLIMITED);
            groups.extend(limit.map(|limit| Limited { directory, version, limit }));
        }
    }
    groups
}

/// How many more bytes the tightest limit allows, or `usize::MAX`.
pub(super) fn room() -> usize {
    static GROUPS: LazyLock<Vec<Limited>> = LazyLock::new(|| limited_groups(Path::new("/")));
    let least = GROUPS.iter().map(Limited::room).min();
    least.and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX)
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn limits_are_found_in_both_versions_and_in_any_parent() {
        let root = std::env::temp_dir().join(format!("mpi-datatype-cgroup-{}", std::process::id()));
        for (path, text) in [
            ("proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/job/step\n0::/job/task\n"),
            ("sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n"),
            ("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/job/memory.stat", "rss 1\ntotal_rss 300\ntotal_shmem 20\n"),
            ("sys/fs/cgroup/other/memory.max", "1\n"),
            ("sys/fs/cgroup/job/task/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "500\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon 100\nfile 390\nshmem 7\n"),
            ("sys/fs/cgroup/memory.max", "9000\n"),
        ] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let rooms = Vec::from_iter(limited_groups(&root).iter().map(Limited::room));
        fs::remove_dir_all(root).unwrap();
        assert_eq!(rooms, [680, 393, 9000]);
    }
}
