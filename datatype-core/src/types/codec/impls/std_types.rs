//! The plain data of `std` that is neither a datatype nor a collection.

use std::cmp::{Ordering, Reverse};
use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::ops::{
    Bound, ControlFlow, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo,
    RangeToInclusive,
};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::conversion::{impl_by_parts, unsendable};
use crate::types::codec::format::encoder::Encoder;
use crate::types::codec::format::step::Step;
use crate::types::codec::format::summary::{Schema, Summary};
use crate::types::codec::format::value::{MpiMessage, impl_message};

const NANOS_PER_SECOND: u32 = 1_000_000_000;

// SAFETY: each part is written as a value that travels as the type given for it.
impl_by_parts! {
    unsafe impl[] Duration as "Duration", |span| {
        secs: u64 = copied(&span.as_secs()),
        nanos: u32 = copied(&span.subsec_nanos()),
    } => duration(secs, nanos);

    unsafe impl[] SystemTime as "SystemTime", |time| {
        secs: i64 = copied(&since_epoch(*time)?.0),
        nanos: u32 = copied(&since_epoch(*time)?.1),
    } => system_time(secs, nanos);

    unsafe impl[T: MpiMessage] Range<T> as "Range", |range| {
        start: T = lent(&range.start),
        end: T = lent(&range.end),
    } => start..end;

    unsafe impl[T: MpiMessage] RangeInclusive<T> as "RangeInclusive", |range| {
        start: T = lent(range.start()),
        end: T = lent(included_end(range)?),
    } => start..=end;

    unsafe impl[T: MpiMessage] RangeFrom<T> as "RangeFrom", |range| { start: T = lent(&range.start) } => start..;
    unsafe impl[T: MpiMessage] RangeTo<T> as "RangeTo", |range| { end: T = lent(&range.end) } => ..end;
    unsafe impl[T: MpiMessage] RangeToInclusive<T> as "RangeToInclusive", |range| { end: T = lent(&range.end) } => ..=end;
    unsafe impl[] RangeFull as "RangeFull", |_range| {} => ..;

    unsafe impl[T: MpiMessage] Bound<T> as "Bound", |bound| {
        value: Option<Result<T, T>> = copied(&match bound {
            Bound::Included(value) => Some(Ok(value)),
            Bound::Excluded(value) => Some(Err(value)),
            Bound::Unbounded => None,
        }),
    } => value.map_or(Self::Unbounded, |value| value.map_or_else(Self::Excluded, Self::Included));

    unsafe impl[B: MpiMessage, C: MpiMessage] ControlFlow<B, C> as "ControlFlow", |flow| {
        value: Result<C, B> = copied(&match flow {
            ControlFlow::Continue(value) => Ok(value),
            ControlFlow::Break(value) => Err(value),
        }),
    } => value.map_or_else(Self::Break, Self::Continue);

    unsafe impl[T: MpiMessage] Reverse<T> as "Reverse", |reverse| { value: T = lent(&reverse.0) } => Reverse(value);

    unsafe impl[] Ordering as "Ordering", |order| { sign: i8 = copied(&(*order as i8)) }
        => (-1..=1).contains(&sign).then(|| sign.cmp(&0)).ok_or("its sign is not -1, 0 or 1");

    unsafe impl[] Infallible as "Infallible", |_never| {} => Err::<Self, _>("the type has no values");

    unsafe impl[] Ipv4Addr as "Ipv4Addr", |ip| { octets: [u8; 4] = copied(&ip.octets()) } => Self::from(octets);
    unsafe impl[] Ipv6Addr as "Ipv6Addr", |ip| { octets: [u8; 16] = copied(&ip.octets()) } => Self::from(octets);

    unsafe impl[] IpAddr as "IpAddr", |ip| {
        value: Result<Ipv4Addr, Ipv6Addr> = copied(&match ip {
            IpAddr::V4(ip) => Ok(ip),
            IpAddr::V6(ip) => Err(ip),
        }),
    } => value.map_or_else(Self::V6, Self::V4);

    unsafe impl[] SocketAddrV4 as "SocketAddrV4", |address| {
        ip: Ipv4Addr = lent(address.ip()),
        port: u16 = copied(&address.port()),
    } => Self::new(ip, port);

    unsafe impl[] SocketAddrV6 as "SocketAddrV6", |address| {
        ip: Ipv6Addr = lent(address.ip()),
        port: u16 = copied(&address.port()),
        flowinfo: u32 = copied(&address.flowinfo()),
        scope_id: u32 = copied(&address.scope_id()),
    } => Self::new(ip, port, flowinfo, scope_id);

    unsafe impl[] SocketAddr as "SocketAddr", |address| {
        value: Result<SocketAddrV4, SocketAddrV6> = copied(&match address {
            SocketAddr::V4(address) => Ok(address),
            SocketAddr::V6(address) => Err(address),
        }),
    } => value.map_or_else(Self::V6, Self::V4);

    unsafe impl[] OsString as "OsString", |text| { bytes: Vec<u8> = lent(text.as_encoded_bytes()) } => os_string(bytes);
    unsafe impl[] CString as "CString", |text| { bytes: Vec<u8> = lent(text.as_bytes()) } => Self::new(bytes);

    unsafe impl[] PathBuf as "PathBuf", |path| { bytes: Vec<u8> = lent(path.as_os_str().as_encoded_bytes()) }
        => os_string(bytes).map(Self::from);
}

macro_rules! unsized_forms {
    ($(unsafe impl $type:ty as $owned:ty: |$this:ident| $bytes:expr;)+) => {$(impl_message! {
        // SAFETY: argued where this macro is used.
        unsafe impl[] $type {
            fn describe(schema: &mut Schema) -> Summary {
                <$owned>::describe(schema)
            }

            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                let $this = self;
                $bytes.encode(encoder)
            }
        }
    })+};
}

// SAFETY: each sends the bytes that its owned form does.
unsized_forms! {
    unsafe impl OsStr as OsString: |text| text.as_encoded_bytes();
    unsafe impl CStr as CString: |text| text.to_bytes();
    unsafe impl Path as PathBuf: |path| path.as_os_str().as_encoded_bytes();
}

fn duration(secs: u64, nanos: u32) -> Result<Duration, String> {
    if nanos < NANOS_PER_SECOND {
        Ok(Duration::new(secs, nanos))
    } else {
        Err(format!("{nanos} nanoseconds are a second or more"))
    }
}

/// Whole seconds, rounded down, and the nanoseconds after them.
fn since_epoch(time: SystemTime) -> Step<(i64, u32)> {
    let nanos = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    };
    let secs = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND.into()))
        .map_err(|_| unsendable("the time is more than 2^63 seconds from 1970"))?;
    Ok((secs, nanos.rem_euclid(NANOS_PER_SECOND.into()) as u32))
}

fn system_time(secs: i64, nanos: u32) -> Result<SystemTime, String> {
    let (whole, rest) = (Duration::from_secs(secs.unsigned_abs()), duration(0, nanos)?);
    let second =
        if secs < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
    second
        .and_then(|second| second.checked_add(rest))
        .ok_or_else(|| format!("this system cannot hold a time {secs} seconds from 1970"))
}

/// No constructor makes a range that iteration has used up: it would arrive with one item.
fn included_end<T>(range: &RangeInclusive<T>) -> Step<&T> {
    match range.end_bound() {
        Bound::Included(end) => Ok(end),
        _ => Err(unsendable("the `RangeInclusive` has been iterated to its end; send a `Range`")),
    }
}

fn os_string(bytes: Vec<u8>) -> Result<OsString, std::string::FromUtf8Error> {
    #[cfg(unix)]
    return Ok(std::os::unix::ffi::OsStringExt::from_vec(bytes));
    #[cfg(not(unix))]
    String::from_utf8(bytes).map(OsString::from)
}
