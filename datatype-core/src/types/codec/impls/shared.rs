//! Owners that travel as their contents: `Rc`, `Arc`, `Cow` and the cells. Sharing does not travel.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::conversion::{copied, unsendable};
use crate::types::codec::format::decoder::Decoder;
use crate::types::codec::format::encoder::Encoder;
use crate::types::codec::format::step::Step;
use crate::types::codec::format::summary::{Schema, Summary};
use crate::types::codec::format::survey::Survey;
use crate::types::codec::format::value::{MpiMessage, Sendable, impl_message, replace};

/// `Type: its contents, the type that is decoded => how that becomes the owner`. A `Box` in
/// between counts a level of nesting, and keeps a large image off the stack.
macro_rules! owners {
    ($(unsafe impl $generics:tt $type:ty where $bounds:tt: $contents:ty, $owned:ty => $wrap:expr;)+) => {$(
        impl_message! {
            // SAFETY: argued where this macro is used.
            unsafe impl $generics $type {
                fn describe(schema: &mut Schema) -> Summary {
                    <$contents>::describe(schema)
                }

                fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                    encoder.shared(|encoder| encoder.nested(|encoder| <$contents>::encode(self, encoder)))
                }
            } receive $bounds {
                fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
                    <Box<$owned>>::decode(decoder).map($wrap)
                }
            }
        }
    )+};
}

macro_rules! counted {
    ($($pointer:ident),+) => {$(owners! {
        // SAFETY: the contents travel as the owned type beside them.
        unsafe impl[T: Sendable] $pointer<T> where [T: MpiMessage]: T, T => Self::from;
        unsafe impl[T: Sendable] $pointer<[T]> where [T: MpiMessage]: [T], Vec<T> => |owned| (*owned).into();
        unsafe impl[] $pointer<str> where []: str, String => |owned| (*owned).into();
    })+};
}

counted!(Rc, Arc);

macro_rules! os_strings {
    ($(unsafe impl $contents:ty: $owned:ty;)+) => {$(owners! {
        // SAFETY: argued where this macro is used.
        unsafe impl[] Box<$contents> where []: $contents, $owned => |owned| (*owned).into();
        unsafe impl[] Rc<$contents> where []: $contents, $owned => |owned| (*owned).into();
        unsafe impl[] Arc<$contents> where []: $contents, $owned => |owned| (*owned).into();
    })+};
}

// SAFETY: each of these strings travels as its owned form.
os_strings! {
    unsafe impl Path: PathBuf;
    unsafe impl OsStr: OsString;
    unsafe impl CStr: CString;
}

/// Listed one by one, since a user's `ToOwned` could pair types that travel differently.
macro_rules! cows {
    ($(unsafe impl $generics:tt $contents:ty where $bounds:tt: $owned:ty;)+) => {$(impl_message! {
        // SAFETY: argued where this macro is used.
        unsafe impl $generics Cow<'_, $contents> {
            fn describe(schema: &mut Schema) -> Summary {
                <$contents>::describe(schema)
            }

            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                match self {
                    Cow::Owned(_) => <$contents>::encode(self, encoder),
                    Cow::Borrowed(_) => encoder.shared(|encoder| <$contents>::encode(self, encoder)),
                }
            }
        } receive $bounds {
            fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
                <$owned>::decode(decoder).map(Cow::Owned)
            }

            fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
                match self {
                    Cow::Owned(owned) => owned.decode_into(decoder),
                    Cow::Borrowed(_) => replace(self, decoder),
                }
            }

            fn survey(&mut self, survey: &mut Survey) {
                if let Cow::Owned(owned) = self { owned.survey(survey) } else { survey.unknown() }
            }
        }
    })+};
}

// SAFETY: the contents travel as the owned type beside them.
cows! {
    unsafe impl[T: Sendable + Clone] T where [T: MpiMessage]: T;
    unsafe impl[T: Sendable + Clone] [T] where [T: MpiMessage]: Vec<T>;
    unsafe impl[] str where []: String;
    unsafe impl[] Path where []: PathBuf;
    unsafe impl[] OsStr where []: OsString;
    unsafe impl[] CStr where []: CString;
}

/// A cell's contents may change while the message is in flight, so they are copied.
macro_rules! cells {
    ($(unsafe impl $generics:tt $type:ty: |$this:ident| $contents:expr;)+) => {$(impl_message! {
        // SAFETY: argued where this macro is used.
        unsafe impl $generics $type {
            fn describe(schema: &mut Schema) -> Summary {
                T::describe(schema).copied()
            }

            fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) -> Step<()> {
                let $this = self;
                copied(&$contents, encoder)
            }
        } receive[T: MpiMessage] {
            fn decode(decoder: &mut Decoder<'_>) -> Step<Self> {
                T::decode(decoder).map(Self::new)
            }

            fn decode_into(&mut self, decoder: &mut Decoder<'_>) -> Step<()> {
                self.get_mut().decode_into(decoder)
            }
        }
    })+};
}

// SAFETY: each writes its `T`, which is what is described and read.
cells! {
    unsafe impl[T: Sendable + Copy] Cell<T>: |cell| cell.get();
    unsafe impl[T: Sendable] RefCell<T>: |cell| *cell
        .try_borrow()
        .map_err(|_| unsendable("the `RefCell` is mutably borrowed; end that borrow first"))?;
}
