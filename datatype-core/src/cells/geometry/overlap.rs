//! Exact answers to "is an index selected twice?", within one shape and between two.

use super::shape::{Run, Shape};

/// The most memory spent on finding repeats among axes that interleave. Shapes whose axes nest,
/// which is every subarray and every slice of an array, need none.
const MOST_SCRATCH_BYTES: usize = 256 << 20;

/// Whether a shape names an index more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repeats {
    No,
    At(usize),
    /// Finding out would take more than [`MOST_SCRATCH_BYTES`].
    Unknown,
}

/// The set of a shape's indices, in the smaller of two forms.
pub(crate) enum Footprint {
    /// Bit `n` stands for index `low + n`.
    Bits {
        low: usize,
        end: usize,
        words: Vec<u64>,
    },
    Sorted(Vec<Run>),
}

/// How far some shapes reach between them, and in how many runs.
#[derive(Clone, Copy)]
struct Spread {
    low: usize,
    end: usize,
    run_count: usize,
}

impl Spread {
    fn of(shapes: &[&Shape]) -> Self {
        Self {
            low: shapes.iter().map(|shape| shape.low()).min().unwrap_or(0),
            end: shapes.iter().map(|shape| shape.end()).max().unwrap_or(0),
            run_count: shapes.iter().map(|shape| shape.runs()).fold(0, usize::saturating_add),
        }
    }

    fn bytes_as_bits(self) -> usize {
        (self.end - self.low) / 8
    }

    fn bytes_as_runs(self) -> usize {
        self.run_count.saturating_mul(size_of::<Run>())
    }
}

impl Shape {
    pub(crate) fn repeats(&self) -> Repeats {
        if self.axes().iter().any(|axis| axis.stride == 0) {
            return self.find_run(|run| Some(run.start)).map_or(Repeats::No, Repeats::At);
        }
        let tangle = self.without_nesting_axes();
        if tangle.runs() <= 1 {
            Repeats::No
        } else if !tangle.axes().is_empty() && Footprint::bytes_for(&[&tangle]) > MOST_SCRATCH_BYTES
        {
            Repeats::Unknown
        } else {
            Footprint::of(&[&tangle]).map_or_else(Repeats::At, |_| Repeats::No)
        }
    }

    pub(crate) fn holds(&self, index: usize) -> bool {
        (self.low()..self.end()).contains(&index)
            && Footprint::Sorted(vec![Run { start: index, len: 1 }]).shared_with(self).is_some()
    }
}

impl Footprint {
    /// The memory that [`of`](Self::of) takes.
    pub(super) fn bytes_for(shapes: &[&Shape]) -> usize {
        let spread = Spread::of(shapes);
        spread.bytes_as_bits().min(spread.bytes_as_runs())
    }

    /// Fails with an index that the shapes name twice between them.
    pub(super) fn of(shapes: &[&Shape]) -> Result<Self, usize> {
        let spread @ Spread { low, end, run_count } = Spread::of(shapes);
        if spread.bytes_as_bits() <= spread.bytes_as_runs() {
            let mut words = vec![0_u64; (end - low).div_ceil(64)];
            let mut mark = |run: Run| {
                masks(run.start - low, run.end() - low).find_map(|(word, mask)| {
                    let taken = words[word] & mask;
                    words[word] |= mask;
                    first_bit(word, taken)
                })
            };
            let repeat = shapes.iter().find_map(|shape| shape.find_run(&mut mark));
            return repeat.map_or(Ok(Self::Bits { low, end, words }), |bit| Err(low + bit));
        }
        let mut runs = Vec::with_capacity(run_count);
        shapes.iter().for_each(|shape| shape.each_run(|run| runs.push(run)));
        runs.sort_unstable();
        match runs.windows(2).find(|pair| pair[1].start < pair[0].end()) {
            Some(pair) => Err(pair[1].start),
            None => Ok(Self::Sorted(runs)),
        }
    }

    /// An index that is both in this set and in `shape`.
    pub(crate) fn shared_with(&self, shape: &Shape) -> Option<usize> {
        shape.without_repeating_axes().find_run(|run| self.first_in(run))
    }

    fn first_in(&self, run: Run) -> Option<usize> {
        match self {
            Self::Bits { low, end, words } => {
                let clamped = |index: usize| index.clamp(*low, *end) - low;
                masks(clamped(run.start), clamped(run.end()))
                    .find_map(|(word, mask)| first_bit(word, words[word] & mask))
                    .map(|bit| low + bit)
            }
            Self::Sorted(runs) => {
                let next = runs.get(runs.partition_point(|held| held.end() <= run.start))?;
                (next.start < run.end()).then_some(next.start.max(run.start))
            }
        }
    }
}

/// The words that hold bits `start..end`, each with those of its bits.
fn masks(start: usize, end: usize) -> impl Iterator<Item = (usize, u64)> {
    let words = if start < end { start / 64..end.div_ceil(64) } else { 0..0 };
    words.map(move |word| {
        let below = start.saturating_sub(word * 64);
        let above = (word * 64 + 64).saturating_sub(end);
        (word, (u64::MAX << below) & (u64::MAX >> above))
    })
}

fn first_bit(word: usize, bits: u64) -> Option<usize> {
    (bits != 0).then(|| word * 64 + bits.trailing_zeros() as usize)
}
