//! The memory that this process has used.

/// The most that has been resident at once. `None` on systems other than Linux.
pub fn peak_resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.trim().strip_suffix(" kB")?.parse().ok().map(|kib: f64| kib * 1024.0)
}

/// By how much the peak rises during `work`. The peak before it is forgotten.
pub fn peak_growth_in<R>(work: impl FnOnce() -> R) -> (R, Option<f64>) {
    let reset = std::fs::write("/proc/self/clear_refs", "5");
    let before = reset.ok().and_then(|()| peak_resident_bytes());
    (work(), before.zip(peak_resident_bytes()).map(|(before, after)| after - before))
}
