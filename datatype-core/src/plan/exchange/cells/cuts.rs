//! Where each chunk of a link lies. The chunks of a strided shape recur, so only a few are kept.

use crate::cells::geometry::{Cutter, Shape};

/// A shorter step of an axis has too few chunks for any to be saved.
const FEWEST_CHUNKS_IN_LONG_STEP: usize = 4;

/// Where a shape lies.
#[derive(Clone, Copy)]
struct Place {
    array: usize,
    /// In elements, to be added to its indices.
    shift: isize,
}

/// Part of a chunk that lies in one array.
pub(super) struct ChunkPart {
    pub(super) array: usize,
    /// In bytes, from the array to index 0 of the shape.
    pub(super) shift: isize,
    pub(super) shape: Shape,
}

/// What a link keeps of one chunk.
pub(super) struct Cut {
    pub(super) parts: Vec<ChunkPart>,
    /// The elements of all its parts.
    pub(super) len: usize,
}

/// Cuts that stand for several rounds of chunks, each round further on in the array.
struct Recurrence {
    first_chunk: usize,
    first_cut: usize,
    cuts: usize,
    rounds: usize,
    /// In bytes.
    stride: isize,
}

pub(super) struct Cuts {
    cuts: Vec<Cut>,
    /// In order. Any other cut stands for one chunk.
    recurrences: Vec<Recurrence>,
    count: usize,
}

impl Cuts {
    /// Of `shapes` in each of `arrays`. Every chunk but the last has `chunk_len` elements.
    pub(super) fn new(
        shapes: &[Shape],
        arrays: usize,
        element_size: usize,
        chunk_len: usize,
    ) -> Self {
        let mut all = Self { cuts: Vec::new(), recurrences: Vec::new(), count: 0 };
        for array in 0..arrays {
            for shape in shapes {
                all.add(shape, Place { array, shift: 0 }, element_size as isize, chunk_len);
            }
        }
        all
    }

    fn add(&mut self, shape: &Shape, place: Place, element_size: isize, chunk_len: usize) {
        let cutter = Cutter::new(shape);
        let period = Period::of(shape, chunk_len).filter(|period| shape.len() / period.len >= 2);
        // Chunks that do not recur along a short axis may still do so within each of its steps.
        if period.is_none()
            && let Some(slowest) = shape.axes().first()
            && let step_len = shape.len() / slowest.count
            && step_len / chunk_len >= FEWEST_CHUNKS_IN_LONG_STEP
        {
            for start in (0..shape.len()).step_by(step_len) {
                cutter.cut(start..start + step_len, &mut |shift, step| {
                    let place = Place { shift: place.shift + shift, ..place };
                    self.add(&step, place, element_size, chunk_len);
                });
            }
            return;
        }
        let cut_up = |all: &mut Self, mut done: usize, end: usize| {
            while done < end {
                if all.cuts.last().is_none_or(|last| last.len == chunk_len) {
                    all.cuts.push(Cut { parts: Vec::with_capacity(1), len: 0 });
                    all.count += 1;
                }
                let cut = all.cuts.last_mut().expect("one has been added");
                let taken = (chunk_len - cut.len).min(end - done);
                cutter.cut(done..done + taken, &mut |shift, shape| {
                    let shift = (place.shift + shift) * element_size;
                    cut.parts.push(ChunkPart { array: place.array, shift, shape });
                });
                cut.len += taken;
                done += taken;
            }
        };
        let room_in_last = self.cuts.last().map_or(0, |last| chunk_len - last.len);
        let mut done = room_in_last.min(shape.len());
        cut_up(self, 0, done);
        if let Some(Period { len, steps, stride }) = period
            && let rounds @ 2.. = (shape.len() - done) / len
        {
            let cuts = len / chunk_len;
            self.recurrences.push(Recurrence {
                first_chunk: self.count,
                first_cut: self.cuts.len(),
                cuts,
                rounds,
                stride: steps as isize * stride * element_size,
            });
            cut_up(self, done, done + len);
            self.count += (rounds - 1) * cuts;
            done += rounds * len;
        }
        cut_up(self, done, shape.len());
    }

    /// The number of chunks.
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The cut of the `nth` chunk, and the bytes by which the chunk lies further on.
    #[inline]
    pub(super) fn get(&self, nth: usize) -> (&Cut, isize) {
        if self.recurrences.is_empty() { (&self.cuts[nth], 0) } else { self.find(nth) }
    }

    fn find(&self, nth: usize) -> (&Cut, isize) {
        let begun = self.recurrences.partition_point(|one| one.first_chunk <= nth);
        let Some(latest) = self.recurrences[..begun].last() else { return (&self.cuts[nth], 0) };
        let Recurrence { first_chunk, first_cut, cuts, rounds, stride } = *latest;
        let since = nth - first_chunk;
        match since.checked_sub(cuts * rounds) {
            Some(beyond) => (&self.cuts[first_cut + cuts + beyond], 0),
            None => (&self.cuts[first_cut + since % cuts], (since / cuts) as isize * stride),
        }
    }
}

/// The shortest stretch of a shape that is both whole chunks and whole steps of its slowest axis. Each
/// element lies the same distance from the one that comes such a stretch later.
struct Period {
    len: usize,
    steps: usize,
    /// Of one step, in elements.
    stride: isize,
}

impl Period {
    fn of(shape: &Shape, chunk_len: usize) -> Option<Self> {
        let (step_len, stride) = match shape.axes().first() {
            Some(slowest) => (shape.len() / slowest.count, slowest.stride),
            None => shape.as_run().map(|_| (1, 1))?,
        };
        let steps = chunk_len / greatest_common_divisor(chunk_len, step_len);
        Some(Self { len: steps.checked_mul(step_len)?, steps, stride })
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cells::geometry::tests::{random_shape, seeds};

    #[test]
    fn the_chunks_hold_every_element_in_order() {
        let mut recurrences = 0;
        for seed in seeds(3000) {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (shapes, indices): (Vec<_>, Vec<_>) = (0..3).map(|_| random_shape(rng, 1)).unzip();
            let chunk_len = rng.usize(1..8);
            let cuts = Cuts::new(&shapes, 2, 4, chunk_len);
            recurrences += cuts.recurrences.len();
            let mut found = Vec::new();
            for nth in 0..cuts.count() {
                assert_eq!(found.len(), nth * chunk_len, "seed {seed}");
                let (cut, further) = cuts.get(nth);
                for ChunkPart { array, shift, shape } in &cut.parts {
                    let byte = |index: usize| (4 * index).wrapping_add_signed(shift + further);
                    found.extend(shape.indices().map(|index| (*array, byte(index))));
                }
            }
            let of_array = |array| indices.iter().flatten().map(move |index| (array, 4 * index));
            assert!(found.into_iter().eq((0..2).flat_map(of_array)), "seed {seed}");
        }
        assert!(recurrences > 0);
    }
}
