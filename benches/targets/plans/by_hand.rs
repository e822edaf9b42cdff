//! The two exchanges that a C programmer would write: no bounds checks, and nothing allocated or
//! committed in a step. Contiguous data is never packed, and a rank's own share is copied directly.

use std::ffi::c_int;

use mpi::datatype::UserDatatype;
use mpi::ffi::{self, MPI_Datatype, MPI_Request};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::work::{Arrays, Cell, Loops, Place, Step, Work};

/// The side of a tile, in a copy that transposes.
const TILE: usize = 16;

/// One end of one message.
struct End<'a, T> {
    place: &'a Place,
    /// Where the data starts, if it is contiguous.
    in_place: Option<usize>,
    datatype: UserDatatype,
    buffer: Vec<T>,
}

pub struct ByHand<'a, T> {
    work: &'a Work,
    other: c_int,
    sends: Vec<End<'a, T>>,
    receives: Vec<End<'a, T>>,
    requests: Vec<MPI_Request>,
}

impl<'a, T: Cell> End<'a, T> {
    fn new(place: &'a Place) -> Self {
        let (cell, size) = (T::equivalent_datatype(), size_of::<T>());
        let (datatype, in_place) = match place {
            Place::List(list) => {
                let starts: Vec<_> = list.iter().map(|&index| index as c_int).collect();
                (UserDatatype::indexed_block(1, &starts, &cell), None)
            }
            Place::Loops(loops) => {
                let [planes, rows, columns] = loops.counts.map(|count| count as c_int);
                let [plane, row, column] = loops.strides.map(|step| (step * size) as mpi::Address);
                let plane_type = if loops.strides[2] == 1 {
                    UserDatatype::heterogeneous_vector(rows, columns, row, &cell)
                } else {
                    let one_row = UserDatatype::heterogeneous_vector(columns, 1, column, &cell);
                    UserDatatype::heterogeneous_vector(rows, 1, row, &one_row)
                };
                let whole = UserDatatype::heterogeneous_vector(planes, 1, plane, &plane_type);
                (whole, loops.is_dense().then_some(loops.first))
            }
        };
        let buffer = vec![T::from_number(0.0); place.indices().len()];
        Self { place, in_place, datatype, buffer }
    }

    /// The arguments that describe the data where it lies.
    fn described(&self, array: *mut T) -> (*mut T, c_int, MPI_Datatype) {
        let first = if let Place::Loops(loops) = self.place { loops.first } else { 0 };
        (array.wrapping_add(first), 1, self.datatype.as_raw())
    }

    /// The arguments for the message as plain numbers, padding and all.
    fn plain(&mut self, array: Option<*mut T>) -> (*mut T, c_int, MPI_Datatype) {
        let in_place = array.zip(self.in_place).map(|(array, first)| array.wrapping_add(first));
        let numbers = size_of_val(&self.buffer[..]) / size_of::<f64>();
        let start = in_place.unwrap_or(self.buffer.as_mut_ptr());
        (start, numbers as c_int, f64::equivalent_datatype().as_raw())
    }

    /// # Safety
    /// The place lies within `array`.
    unsafe fn pack(&mut self, array: *const T) {
        // SAFETY: the caller's promise, and the buffer has the place's length.
        unsafe {
            match self.place {
                Place::List(list) => (self.buffer.iter_mut().zip(list))
                    .for_each(|(slot, &index)| *slot = *array.add(index as usize)),
                Place::Loops(loops) => {
                    copy(array, loops, self.buffer.as_mut_ptr(), &Loops::dense(0, loops.counts));
                }
            }
        }
    }

    /// # Safety
    /// As `pack`.
    unsafe fn unpack(&self, array: *mut T, step: Step) {
        let buffer = self.buffer.as_ptr();
        // SAFETY: as in `pack`.
        unsafe {
            match (self.place, step) {
                (Place::List(list), Step::Accumulate) => (self.buffer.iter().zip(list))
                    .for_each(|(ghost, &index)| T::add(&mut *array.add(index as usize), ghost)),
                (Place::List(_), _) => unreachable!("listed cells are owned"),
                (Place::Loops(loops), Step::Accumulate) => {
                    rows(buffer, &Loops::dense(0, loops.counts), array, loops, |from, to, len| {
                        (0..len).for_each(|nth| T::add(&mut *to.add(nth), &*from.add(nth)));
                    });
                }
                (Place::Loops(loops), _) => {
                    copy(buffer, &Loops::dense(0, loops.counts), array, loops);
                }
            }
        }
    }
}

impl<'a, T: Cell> ByHand<'a, T> {
    pub fn new(work: &'a Work) -> Self {
        let (mut sends, mut receives) =
            work.messages.iter().map(|(owned, ghosts)| (End::new(owned), End::new(ghosts))).unzip();
        if work.step == Step::Accumulate {
            std::mem::swap(&mut sends, &mut receives);
        }
        // SAFETY: a constant.
        let requests = vec![unsafe { ffi::RSMPI_REQUEST_NULL }; 2 * work.messages.len()];
        Self { work, other: 1 - SimpleCommunicator::world().rank(), sends, receives, requests }
    }

    pub fn packed(&mut self, arrays: &mut Arrays<T>) {
        self.step::<true>(arrays);
    }

    /// No datatype adds, so an accumulation is still received in a buffer.
    pub fn by_datatype(&mut self, arrays: &mut Arrays<T>) {
        self.step::<false>(arrays);
    }

    fn step<const PACKED: bool>(&mut self, arrays: &mut Arrays<T>) {
        let ((from, to), step) = (arrays.begin_step(), self.work.step);
        let adds = step == Step::Accumulate;
        let (incoming, outgoing) = self.requests.split_at_mut(self.receives.len());
        // SAFETY: all places lie within the arrays, and all requests are completed here.
        unsafe {
            let world = ffi::RSMPI_COMM_WORLD;
            for (tag, (end, request)) in (0..).zip(self.receives.iter_mut().zip(incoming)) {
                let (start, count, datatype) = match (adds, PACKED) {
                    (true, _) => end.plain(None),
                    (false, true) => end.plain(Some(to)),
                    (false, false) => end.described(to),
                };
                ffi::MPI_Irecv(start.cast(), count, datatype, self.other, tag, world, request);
            }
            for (tag, (end, request)) in (0..).zip(self.sends.iter_mut().zip(outgoing)) {
                if PACKED && end.in_place.is_none() {
                    end.pack(from);
                }
                let from = from.cast_mut();
                let (start, count, datatype) =
                    if PACKED { end.plain(Some(from)) } else { end.described(from) };
                ffi::MPI_Isend(start.cast(), count, datatype, self.other, tag, world, request);
            }
            if let Some((source, target)) = &self.work.own {
                copy(from, source, to, target);
            }
            let (count, requests) = (self.requests.len() as c_int, self.requests.as_mut_ptr());
            ffi::MPI_Waitall(count, requests, ffi::RSMPI_STATUSES_IGNORE);
            for end in self.receives.iter().filter(|end| adds || PACKED && end.in_place.is_none()) {
                end.unpack(to, step);
            }
        }
    }
}

/// # Safety
/// The loops have the same counts, and lie within their arrays without overlap.
unsafe fn copy<T: Copy>(from: *const T, source: &Loops, to: *mut T, target: &Loops) {
    // SAFETY: the caller's promise.
    unsafe {
        if target.strides[2] == 1 {
            return rows(from, source, to, target, |from, to, len| {
                from.copy_to_nonoverlapping(to, len);
            });
        }
        let ([_, height, width], from, to) =
            (source.counts, from.add(source.first), to.add(target.first));
        for top in (0..height).step_by(TILE) {
            for left in (0..width).step_by(TILE) {
                for column in left..width.min(left + TILE) {
                    for row in top..height.min(top + TILE) {
                        *to.add(column * target.strides[2] + row) =
                            *from.add(row * source.strides[1] + column);
                    }
                }
            }
        }
    }
}

/// Calls `each` for every row. Short rows have a length that the compiler knows.
///
/// # Safety
/// As [`copy`], and rows are contiguous.
#[inline(always)]
unsafe fn rows<T>(
    from: *const T,
    source: &Loops,
    to: *mut T,
    target: &Loops,
    each: impl Fn(*const T, *mut T, usize),
) {
    let [planes, rows, len] = source.counts;
    macro_rules! all {
        ($len:expr) => {
            for plane in 0..planes {
                for row in 0..rows {
                    let at = |loops: &Loops| {
                        loops.first + plane * loops.strides[0] + row * loops.strides[1]
                    };
                    // SAFETY: the caller's promise.
                    unsafe { each(from.add(at(source)), to.add(at(target)), $len) }
                }
            }
        };
    }
    match len {
        1 => all!(1),
        2 => all!(2),
        5 => all!(5),
        _ => all!(len),
    }
}
