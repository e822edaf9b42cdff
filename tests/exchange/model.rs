//! Random decompositions and lists against plain index arithmetic, on 1 to 8 ranks.

mod patterns;

use fastrand::Rng;
use launcher::Job;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Exchange, Order, Result, Shape, Stencil, Transport};

use crate::{WAYS, Way, divide};

/// For each element of each rank's target, the rank and index that it comes from, if any.
struct Model {
    source_lens: Vec<usize>,
    sources: Vec<Vec<Option<(usize, usize)>>>,
    /// The cells of the array that some rank wants, and none owns.
    gaps: Vec<Vec<isize>>,
}

fn value(rank: usize, index: usize, salt: u64) -> u64 {
    (index as u64) << 16 | (rank as u64) << 8 | salt
}

impl Model {
    /// Tries every kind of step.
    fn check(&self, plan: &mut Exchange<u64>, rank: usize, context: &str) {
        self.check_steps(plan, rank, true, context);
    }

    /// Tries the steps between two slices, and if `in_place` those on one.
    fn check_steps(&self, plan: &mut Exchange<u64>, rank: usize, in_place: bool, context: &str) {
        let (sources, source_len) = (&self.sources[rank], self.source_lens[rank]);
        let array = |len, salt| Vec::from_iter((0..len).map(|index| value(rank, index, salt)));
        let expected = |mut target: Vec<u64>, salt| {
            for (slot, source) in target.iter_mut().zip(sources) {
                *slot = source.map_or(*slot, |(rank, index)| value(rank, index, salt));
            }
            target
        };
        let both = source_len.max(sources.len());

        let mut to = array(sources.len(), 0);
        plan.copy(&array(source_len, 1), &mut to).unwrap();
        assert!(to == expected(array(sources.len(), 0), 1), "copy, {context}");

        if in_place {
            let mut data = array(both, 2);
            plan.update(&mut data).unwrap();
            assert!(data == expected(array(both, 2), 2), "update, {context}");
        }

        let mut from = array(source_len, 3);
        let mut pending = plan.start(&from).unwrap();
        from.fill(0);
        while rank % 3 == 1 && !pending.test().unwrap() {
            std::thread::yield_now();
        }
        pending.finish(&mut to).unwrap();
        assert!(to == expected(array(sources.len(), 0), 3), "start and finish, {context}");

        // Ranks may differ in how they take a step.
        let mut to = array(sources.len(), 0);
        match rank % 2 {
            0 => plan.copy(&array(source_len, 4), &mut to).unwrap(),
            _ => plan.start(&array(source_len, 4)).unwrap().finish(&mut to).unwrap(),
        }
        assert!(to == expected(array(sources.len(), 0), 4), "mixed steps, {context}");

        let (mut data, mut sums) = (array(both, 5), array(both, 5));
        let add = |owner: &mut u64, ghost: &u64| *owner += *ghost;
        for (holder, sources) in self.sources.iter().enumerate() {
            for (ghost, source) in sources.iter().enumerate() {
                if let Some((_, index)) = source.filter(|&(owner, _)| owner == rank) {
                    sums[index] += value(holder, ghost, 5);
                }
            }
        }
        if in_place {
            plan.accumulate(&mut data, add).unwrap();
            assert!(data == sums, "accumulate, {context}");
        }
        let (ghosts, mut owners) = (array(sources.len(), 5), array(source_len, 5));
        match rank % 3 {
            0 => plan.accumulate_into(&ghosts, &mut owners, add).unwrap(),
            _ => plan.start_accumulate(&ghosts).unwrap().finish(&mut owners, add).unwrap(),
        }
        assert!(owners == sums[..source_len], "accumulate between slices, {context}");
    }

    /// `wanted` turns a position in a target block into the one that it is copied from.
    fn of_blocks(
        from: &[Block],
        to: &[Block],
        wanted: impl Fn(&Block, Vec<isize>) -> Option<Vec<isize>>,
    ) -> Self {
        let mut gaps = Vec::new();
        let mut source = |block: &Block, index| {
            let at = wanted(block, position(block, index))?;
            let owner = from.iter().position(|block| axes_outside(block, &at) == 0);
            let is_inside = |(at, len): (&isize, &usize)| (0..*len as isize).contains(at);
            if owner.is_none() && at.iter().zip(block.global()).all(is_inside) {
                gaps.push(at.clone());
            }
            owner.map(|owner| (owner, from[owner].index_of(&at).unwrap()))
        };
        let sources = |block| (0..Block::len(block)).map(|index| source(block, index)).collect();
        let sources = to.iter().map(sources).collect();
        Self { source_lens: from.iter().map(Block::len).collect(), sources, gaps }
    }

    /// `build` is told whether to allow gaps. It must refuse them otherwise, and name one.
    fn build<V: std::fmt::Debug>(&self, build: impl Fn(bool) -> Result<V>) -> V {
        if !self.gaps.is_empty() {
            let error = build(false).unwrap_err().to_string();
            assert!(self.gaps.iter().any(|at| error.contains(&format!("at {at:?}"))), "{error}");
        }
        build(!self.gaps.is_empty()).unwrap()
    }
}

/// The global position of an element of a block's slice.
fn position(block: &Block, mut index: usize) -> Vec<isize> {
    let axes = block.global().len();
    let local_shape = block.local_shape();
    let mut at = vec![0; axes];
    for nth in 0..axes {
        let axis = if block.order() == Order::RowMajor { axes - 1 - nth } else { nth };
        let along = local_shape[axis];
        at[axis] =
            (index % along + block.start()[axis]) as isize - block.local_start()[axis] as isize;
        index /= along;
    }
    at
}

fn axes_outside(block: &Block, at: &[isize]) -> usize {
    let inside = |axis: usize| {
        (0..block.shape()[axis] as isize).contains(&(at[axis] - block.start()[axis] as isize))
    };
    (0..at.len()).filter(|&axis| !inside(axis)).count()
}

/// Cuts boxes in two at random, so blocks do not line up and some are empty. There may be a hole.
fn random_blocks(rng: &mut Rng, global: &[usize], ranks: usize, widest: usize) -> Vec<Block> {
    let mut boxes = vec![(vec![0; global.len()], global.to_vec())];
    let count = ranks + usize::from(rng.u8(0..4) == 0);
    while boxes.len() < count {
        let (nth, axis) = (rng.usize(0..boxes.len()), rng.usize(0..global.len()));
        let (mut start, mut shape) = boxes[nth].clone();
        let kept = (rng.usize(0..=shape[axis]) + rng.usize(0..=shape[axis])) / 2;
        boxes[nth].1[axis] = kept;
        start[axis] += kept;
        shape[axis] -= kept;
        boxes.push((start, shape));
    }
    rng.shuffle(&mut boxes);
    let block = |(start, shape): &(Vec<usize>, Vec<usize>)| {
        let widths: Vec<_> = global.iter().map(|_| rng.usize(0..=widest)).collect();
        let order = [Order::RowMajor, Order::ColumnMajor][rng.usize(0..2)];
        Block::new(global, start, shape).unwrap().with_ghosts(&widths).unwrap().with_order(order)
    };
    boxes[..ranks].iter().map(block).collect()
}

/// A shape of one to four axes, and the widest ghosts that it gets.
fn random_array(rng: &mut Rng, scale: usize) -> (Vec<usize>, usize) {
    let axes = rng.usize(1..=4);
    let (longest, widest) = [(12, 15), (9, 5), (6, 2), (4, 1)][axes - 1];
    let mut global: Vec<_> = (0..axes).map(|_| rng.usize(1..=longest)).collect();
    global[rng.usize(0..axes)] *= scale;
    (global, widest)
}

type Trial = fn(&SimpleCommunicator, Way, &mut Rng, usize) -> (Exchange<u64>, Model);

fn halo(
    comm: &SimpleCommunicator,
    way: Way,
    rng: &mut Rng,
    scale: usize,
) -> (Exchange<u64>, Model) {
    let (global, widest) = random_array(rng, scale);
    let blocks = random_blocks(rng, &global, comm.size() as usize, widest);
    let periodic: Vec<_> = global.iter().map(|_| rng.bool()).collect();
    let stencil = [Stencil::Box, Stencil::Star][rng.usize(0..2)];
    let model = Model::of_blocks(&blocks, &blocks, |block, mut at| {
        let outside = axes_outside(block, &at);
        for axis in (0..at.len()).filter(|&axis| periodic[axis]) {
            at[axis] = at[axis].rem_euclid(global[axis] as isize);
        }
        (outside == 1 || outside > 1 && stencil == Stencil::Box).then_some(at)
    });
    let block = &blocks[comm.rank() as usize];
    (
        model
            .build(|gaps| way.builder(comm).allow_gaps(gaps).halo(comm, block, &periodic, stencil)),
        model,
    )
}

fn blocks(
    comm: &SimpleCommunicator,
    way: Way,
    rng: &mut Rng,
    scale: usize,
) -> (Exchange<u64>, Model) {
    let (global, _) = random_array(rng, scale);
    let [from, to] = [(); 2].map(|()| random_blocks(rng, &global, comm.size() as usize, 1));
    let model = Model::of_blocks(&from, &to, |to, at| (axes_outside(to, &at) == 0).then_some(at));
    let rank = comm.rank() as usize;
    let build =
        |gaps| way.builder(comm).allow_gaps(gaps).redistribute(comm, &from[rank], &to[rank]);
    (model.build(build), model)
}

fn ghosts(
    comm: &SimpleCommunicator,
    way: Way,
    rng: &mut Rng,
    scale: usize,
) -> (Exchange<u64>, Model) {
    let owned: Vec<_> = (0..comm.size()).map(|_| rng.usize(0..5) * scale).collect();
    let all: Vec<(usize, usize)> = (owned.iter().enumerate())
        .flat_map(|(rank, &len)| (0..len).map(move |index| (rank, index)))
        .collect();
    let mut list = |_| {
        let count = if all.is_empty() { 0 } else { rng.usize(0..12) * scale * 10 / 7 };
        Vec::from_iter((0..count).map(|_| rng.usize(0..all.len())))
    };
    let lists: Vec<_> = owned.iter().map(&mut list).collect();
    let sources: Vec<Vec<_>> = (owned.iter().zip(&lists))
        .map(|(&len, list)| vec![None; len].into_iter().chain(list.iter().map(|&i| Some(all[i]))))
        .map(Vec::from_iter)
        .collect();
    let model =
        Model { source_lens: sources.iter().map(Vec::len).collect(), sources, gaps: Vec::new() };
    let rank = comm.rank() as usize;
    (way.builder(comm).ghosts(comm, owned[rank], &lists[rank]).unwrap(), model)
}

/// Stretches of random strides, in which what a rank sends and receives may overlap.
fn shapes(
    comm: &SimpleCommunicator,
    way: Way,
    rng: &mut Rng,
    scale: usize,
) -> (Exchange<u64>, Model) {
    let (ranks, len) = (comm.size() as usize, 40 * scale);
    let (mut sources, mut sends, mut receives) = (vec![vec![None; len]; ranks], vec![], vec![]);
    for (to, sources) in sources.iter_mut().enumerate() {
        for first in (0..len).step_by(10 * scale) {
            let (from, count, stride) =
                (rng.usize(0..ranks), rng.usize(0..=5) * scale, rng.usize(0..4));
            let start = rng.usize(0..len / 2);
            (0..count)
                .for_each(|nth| sources[first + 2 * nth] = Some((from, start + nth * stride)));
            if from as i32 == comm.rank() {
                sends
                    .push((to as i32, Shape::strided(start, &[(count, stride as isize)]).unwrap()));
            }
            if to as i32 == comm.rank() {
                receives.push((from as i32, Shape::strided(first, &[(count, 2)]).unwrap()));
            }
        }
    }
    let model = Model { source_lens: vec![len; ranks], sources, gaps: Vec::new() };
    (way.builder(comm).build(comm, &sends, &receives).unwrap(), model)
}

/// `MODEL_SEEDS` multiplies the number of trials.
fn run_trials(world: &SimpleCommunicator, seeds: u64, scale: usize) {
    let seeds = seeds * std::env::var("MODEL_SEEDS").map_or(1, |times| times.parse().unwrap());
    let mut mixed = 0;
    for size in 4..=8 {
        let comm = divide(world, size);
        for (kind, trial) in [halo as Trial, blocks, ghosts, shapes].into_iter().enumerate() {
            for seed in 0..seeds {
                let way = WAYS[(seed as usize + size as usize + kind) % WAYS.len()];
                let rng = &mut Rng::with_seed(seed * 100 + size as u64);
                let (mut plan, model) = trial(&comm, way, rng, scale);
                let context = format!("trial {kind}, seed {seed}, {size} ranks, {way:?}, {plan:?}");
                model.check(&mut plan, comm.rank() as usize, &context);
                let uses = |transport| plan.neighbours().any(|one| one.transport == transport);
                mixed += usize::from(uses(Transport::SharedMemory) && uses(Transport::Datatype));
                assert!(!matches!(way, Way::Messages(_)) || !uses(Transport::SharedMemory));
            }
        }
    }
    assert!(world.rank() != 0 || scale > 1 || mixed > 0, "no plan had both kinds of neighbour");
}

#[test]
fn small_exchanges_match_the_model() {
    launcher::on_ranks(8, |world| run_trials(world, 15, 1));
}

#[test]
fn long_exchanges_match_the_model() {
    launcher::on_ranks(8, |world| run_trials(world, 1, 150));
}

#[test]
fn exchanges_over_tcp_match_the_model() {
    Job::ranks(8).over_tcp().run(|world| run_trials(world, 2, 7));
}
