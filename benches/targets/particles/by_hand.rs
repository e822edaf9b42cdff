//! An exchange in the manner of LAMMPS, for two ranks side by side.
//!
//! It makes no collective call and checks nothing. Each transfer of a rebuild is a count and then the
//! data, buffers only grow, and holes are filled from the end. Six swaps in turn make the ghosts, each of
//! which passes on those of the earlier ones, and four of which need no MPI. A column is received and sent
//! where it lies. Beyond LAMMPS, it wraps and finds those that leave in one pass, skips the axes that are
//! not divided, and makes its lists without branches.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use super::liquid::{Liquid, REACH, Vector, add, plus};
use super::stores::Store;

#[derive(Default)]
struct Swap {
    is_local: bool,
    shift: Vector,
    /// Its first `sent` are the atoms to send.
    list: Vec<u32>,
    sent: usize,
    first_ghost: usize,
    received: usize,
}

pub struct ByHand<S: Store> {
    liquid: Liquid,
    pub owned: usize,
    swaps: [Swap; 6],
    leaving: Vec<S::Migrant>,
    arriving: Vec<S::Migrant>,
    ghosts_out: Vec<S::Ghost>,
    ghosts_in: Vec<S::Ghost>,
    vectors_out: Vec<Vector>,
    vectors_in: Vec<Vector>,
}

thread_local!(static OTHER_RANK: c_int = 1 - SimpleCommunicator::world().rank());

/// Sends `sent` to the other rank, and fills `room` from it.
fn trade<T: Copy>(sent: &[T], room: *mut [T]) {
    let other = OTHER_RANK.with(|rank| *rank);
    let bytes = |len: usize| (len * size_of::<T>()) as c_int;
    let mut request = MaybeUninit::uninit();
    // SAFETY: each caller has the room, and the other rank sends just as many values of its type.
    unsafe {
        let (byte, world) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_COMM_WORLD);
        if !room.is_empty() {
            ffi::MPI_Irecv(
                room.cast(),
                bytes(room.len()),
                byte,
                other,
                0,
                world,
                request.as_mut_ptr(),
            );
        }
        if !sent.is_empty() {
            ffi::MPI_Send(sent.as_ptr().cast(), bytes(sent.len()), byte, other, 0, world);
        }
        if !room.is_empty() {
            ffi::MPI_Wait(request.as_mut_ptr(), ffi::RSMPI_STATUS_IGNORE);
        }
    }
}

fn trade_counts(sent: usize) -> usize {
    let mut received = [0];
    trade(&[sent], &mut received[..]);
    received[0]
}

/// Trades `sent` for `count` values, which go straight to the end of `to`.
pub fn receive_at_end<T: Copy>(sent: &[T], count: usize, to: &mut Vec<T>) {
    to.reserve(count);
    trade(
        sent,
        std::ptr::slice_from_raw_parts_mut(to.spare_capacity_mut().as_mut_ptr().cast(), count),
    );
    // SAFETY: they have been received.
    unsafe { to.set_len(to.len() + count) };
}

impl<S: Store> ByHand<S> {
    pub fn new(liquid: Liquid) -> Self {
        Self {
            liquid,
            owned: liquid.count,
            swaps: Default::default(),
            leaving: Vec::new(),
            arriving: Vec::new(),
            ghosts_out: Vec::new(),
            ghosts_in: Vec::new(),
            vectors_out: Vec::new(),
            vectors_in: Vec::new(),
        }
    }

    pub fn rebuild(&mut self, atoms: &mut S) {
        atoms.truncate(self.owned);
        self.exchange(atoms);
        self.owned = atoms.len();
        self.borders(atoms);
        atoms.end_rebuild();
    }

    fn exchange(&mut self, atoms: &mut S) {
        let liquid = self.liquid;
        self.leaving.clear();
        let mut index = 0;
        while index < atoms.len() {
            if liquid.place(atoms.x(index)) == liquid.rank {
                index += 1;
            } else {
                self.leaving.push(atoms.swap_remove(index));
            }
        }
        self.arriving.clear();
        receive_at_end(&self.leaving, trade_counts(self.leaving.len()), &mut self.arriving);
        self.arriving.iter().for_each(|migrant| atoms.push(migrant));
    }

    fn borders(&mut self, atoms: &mut S) {
        let liquid = self.liquid;
        for (axis, pair) in self.swaps.chunks_mut(2).enumerate() {
            let candidates = atoms.len();
            let lower = liquid.corner(liquid.rank)[axis];
            for (swap, goes_up) in pair.iter_mut().zip([false, true]) {
                let crosses_the_edge = axis > 0 || goes_up == (liquid.rank == 1);
                let period = if crosses_the_edge { liquid.sides()[axis] } else { 0.0 };
                swap.is_local = axis > 0;
                swap.shift[axis] = if goes_up { -period } else { period };
                if swap.list.len() < candidates {
                    swap.list.resize(candidates, 0);
                }
                let along = atoms.positions().take(candidates).map(|x| x[axis]);
                swap.sent = match goes_up {
                    false => list(along, &mut swap.list, |x| x < lower + REACH),
                    true => list(along, &mut swap.list, |x| x >= lower + liquid.side - REACH),
                };
                let indices = &swap.list[..swap.sent];
                swap.first_ghost = atoms.len();
                if swap.is_local {
                    atoms.append_images(indices, &swap.shift);
                } else {
                    let shift = swap.shift;
                    self.ghosts_out.clear();
                    self.ghosts_out
                        .extend(indices.iter().map(|&index| atoms.ghost(index as usize, &shift)));
                    atoms.trade_ghosts(
                        &self.ghosts_out,
                        trade_counts(swap.sent),
                        &mut self.ghosts_in,
                    );
                }
                swap.received = atoms.len() - swap.first_ghost;
            }
        }
    }

    /// `as_column` gives the items as vectors, if that is all that they are.
    #[inline]
    pub fn forward<T>(
        &mut self,
        items: &mut [T],
        x: impl Fn(&mut T) -> &mut Vector,
        as_column: impl Fn(&mut [T]) -> Option<&mut [Vector]>,
    ) {
        for swap in &self.swaps {
            let (earlier, ghosts) = items.split_at_mut(swap.first_ghost);
            let ghosts = &mut ghosts[..swap.received];
            let shift = swap.shift;
            let sent = swap.list[..swap.sent]
                .iter()
                .map(|&index| plus(x(&mut earlier[index as usize]), &shift));
            if swap.is_local {
                ghosts.iter_mut().zip(sent).for_each(|(ghost, position)| *x(ghost) = position);
                continue;
            }
            self.vectors_out.clear();
            self.vectors_out.extend(sent);
            if let Some(ghosts) = as_column(ghosts) {
                trade(&self.vectors_out, ghosts);
            } else {
                self.vectors_in.clear();
                receive_at_end(&self.vectors_out, swap.received, &mut self.vectors_in);
                ghosts
                    .iter_mut()
                    .zip(&self.vectors_in)
                    .for_each(|(ghost, position)| *x(ghost) = *position);
            }
        }
    }

    #[inline]
    pub fn reverse<T>(
        &mut self,
        items: &mut [T],
        f: impl Fn(&mut T) -> &mut Vector,
        as_column: impl Fn(&mut [T]) -> Option<&mut [Vector]>,
    ) {
        for swap in self.swaps.iter().rev() {
            let (earlier, ghosts) = items.split_at_mut(swap.first_ghost);
            let ghosts = &mut ghosts[..swap.received];
            let indices = swap.list[..swap.sent].iter().map(|&index| index as usize);
            if swap.is_local {
                indices
                    .zip(ghosts)
                    .for_each(|(index, ghost)| add(f(&mut earlier[index]), f(ghost)));
                continue;
            }
            self.vectors_in.clear();
            if let Some(ghosts) = as_column(ghosts) {
                receive_at_end(ghosts, swap.sent, &mut self.vectors_in);
            } else {
                self.vectors_out.clear();
                self.vectors_out.extend(ghosts.iter_mut().map(|ghost| *f(ghost)));
                receive_at_end(&self.vectors_out, swap.sent, &mut self.vectors_in);
            }
            indices
                .zip(&self.vectors_in)
                .for_each(|(index, force)| add(f(&mut earlier[index]), force));
        }
    }
}

/// Writes the indices of the `coordinates` that are `wanted`, and counts them.
#[inline(always)]
fn list(
    coordinates: impl Iterator<Item = f64>,
    indices: &mut [u32],
    wanted: impl Fn(f64) -> bool,
) -> usize {
    let mut count = 0;
    for (index, x) in coordinates.enumerate() {
        indices[count] = index as u32;
        count += usize::from(wanted(x));
    }
    count
}
