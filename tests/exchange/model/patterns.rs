//! Random patterns, and those that follow from them, against the same model.

use std::ops::Range;

use fastrand::Rng;
use launcher::Job;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::{Block, Boundary, Pattern, Stencil};

use super::{Model, position, random_array, random_blocks};
use crate::{WAYS, divide};

/// How the two sides lie in their slices.
enum Slices {
    /// One, in which each rank has so many own elements before its ghosts.
    List(Vec<usize>),
    Halo,
    Two,
}

struct Drawn {
    pattern: Pattern,
    model: Model,
    slices: Slices,
}

type Trial = fn(&SimpleCommunicator, &mut Rng, usize) -> Drawn;

/// For each rank, how many elements it owns, and the owner and index of each of its ghosts.
struct Lists {
    owned: Vec<usize>,
    ghosts: Vec<Vec<(usize, usize)>>,
}

impl Lists {
    fn random(rng: &mut Rng, ranks: usize, scale: usize) -> Self {
        let owned = Vec::from_iter((0..ranks).map(|_| rng.usize(0..5) * scale));
        let of_rank = |(rank, &len): (usize, &usize)| (0..len).map(move |index| (rank, index));
        let all = Vec::from_iter(owned.iter().enumerate().flat_map(of_rank));
        let mut list = |_| {
            let count = if all.is_empty() { 0 } else { rng.usize(0..12) * scale };
            Vec::from_iter((0..count).map(|_| all[rng.usize(0..all.len())]))
        };
        Self { ghosts: (0..ranks).map(&mut list).collect(), owned }
    }

    fn with(self, pattern: Pattern) -> Drawn {
        let slice = |(&len, ghosts): (&usize, &Vec<_>)| {
            Vec::from_iter(vec![None; len].into_iter().chain(ghosts.iter().copied().map(Some)))
        };
        let sources = Vec::from_iter(self.owned.iter().zip(&self.ghosts).map(slice));
        let source_lens = sources.iter().map(Vec::len).collect();
        let model = Model { source_lens, sources, gaps: Vec::new() };
        Drawn { pattern, model, slices: Slices::List(self.owned) }
    }
}

fn ids(comm: &SimpleCommunicator, rng: &mut Rng, scale: usize) -> Drawn {
    let rank = comm.rank() as usize;
    let lists = Lists::random(rng, comm.size() as usize, scale);
    let factor = [1, 1 << 32, u64::MAX, rng.u64(..) | 1][rng.usize(0..4)];
    let id = |&(owner, index): &(usize, usize)| ((8 * index + owner) as u64).wrapping_mul(factor);
    let owned = Vec::from_iter((0..lists.owned[rank]).map(|index| id(&(rank, index))));
    let wanted = Vec::from_iter(lists.ghosts[rank].iter().map(id));
    lists.with(Pattern::by_ids(comm, &owned, &wanted).unwrap())
}

fn owners(comm: &SimpleCommunicator, rng: &mut Rng, scale: usize) -> Drawn {
    let rank = comm.rank() as usize;
    let lists = Lists::random(rng, comm.size() as usize, scale);
    let ghosts = lists.ghosts[rank].iter().map(|&(owner, index)| (owner as i32, index));
    let pattern = Pattern::from_owners(comm, lists.owned[rank], &Vec::from_iter(ghosts));
    lists.with(pattern.unwrap())
}

fn sends(comm: &SimpleCommunicator, rng: &mut Rng, scale: usize) -> Drawn {
    let rank = comm.rank() as usize;
    let mut lists = Lists::random(rng, comm.size() as usize, scale);
    lists.ghosts.iter_mut().for_each(|ghosts| ghosts.sort_by_key(|&(owner, _)| owner));
    let mut sends = Vec::new();
    for (receiver, ghosts) in lists.ghosts.iter().enumerate() {
        let mine = ghosts.iter().filter(|(owner, _)| *owner == rank).enumerate();
        sends.extend(mine.map(|(nth, &(_, index))| (nth, (receiver as i32, index))));
    }
    // The receivers take turns.
    sends.sort_by_key(|&(nth, _)| nth);
    let sends = Vec::from_iter(sends.into_iter().map(|(_, send)| send));
    let pattern = Pattern::from_sends(comm, lists.owned[rank], &sends);
    lists.with(pattern.unwrap())
}

/// Each rank's blocks, of which it may have none. Some have spare storage.
fn dealt_blocks(rng: &mut Rng, global: &[usize], ranks: usize, widest: usize) -> Vec<Vec<Block>> {
    let mut dealt = vec![Vec::new(); ranks];
    let count = rng.usize(1..=2 * ranks);
    for mut block in random_blocks(rng, global, count, widest) {
        if rng.u8(0..3) == 0 {
            let start = Vec::from_iter(block.ghosts().iter().map(|width| width + rng.usize(0..2)));
            let shape = Vec::from_iter(block.local_shape().iter().map(|length| length + 1));
            block = block.with_storage(&shape, &start).unwrap();
        }
        dealt[rng.usize(0..ranks)].push(block);
    }
    dealt
}

fn held_along(block: &Block, axis: usize) -> Range<isize> {
    let (start, width) = (block.start()[axis] as isize, block.ghosts()[axis] as isize);
    start - width..start + block.shape()[axis] as isize + width
}

/// On how many axes a position is outside what the block owns.
fn axes_not_owned(block: &Block, at: &[isize], boundaries: &[Boundary]) -> usize {
    let is_owned = |&axis: &usize| {
        let has_wall = boundaries[axis] == Boundary::Wall && !block.shape().contains(&0);
        let last = block.global()[axis] as isize - 1;
        let beside = if has_wall { at[axis].clamp(0, last) } else { at[axis] };
        (0..block.shape()[axis] as isize).contains(&(beside - block.start()[axis] as isize))
            && held_along(block, axis).contains(&at[axis])
    };
    at.len() - (0..at.len()).filter(is_owned).count()
}

/// `wanted` turns a position in a target block into the one that it is copied from.
fn model_of(
    from: &[Vec<Block>],
    to: &[Vec<Block>],
    boundaries: &[Boundary],
    wanted: impl Fn(&Block, Vec<isize>) -> Option<Vec<isize>>,
) -> Model {
    let find = |at: &[isize]| {
        from.iter().enumerate().find_map(|(rank, blocks)| {
            let nth = blocks.iter().position(|block| axes_not_owned(block, at, boundaries) == 0)?;
            let offset: usize = blocks[..nth].iter().map(Block::len).sum();
            Some((rank, offset + blocks[nth].index_of(at).unwrap()))
        })
    };
    let mut gaps = Vec::new();
    let mut sources = vec![Vec::new(); to.len()];
    for (rank, blocks) in to.iter().enumerate() {
        for block in blocks {
            for index in 0..block.len() {
                let at = wanted(block, position(block, index));
                let source = at.as_deref().and_then(find);
                gaps.extend(at.filter(|_| source.is_none()));
                sources[rank].push(source);
            }
        }
    }
    let source_lens = from.iter().map(|blocks| blocks.iter().map(Block::len).sum()).collect();
    Model { source_lens, sources, gaps }
}

fn halo(comm: &SimpleCommunicator, rng: &mut Rng, scale: usize) -> Drawn {
    let (global, widest) = random_array(rng, scale.min(10));
    let blocks = dealt_blocks(rng, &global, comm.size() as usize, widest);
    let kinds = [Boundary::Periodic, Boundary::Open, Boundary::Wall];
    let boundaries = Vec::from_iter(global.iter().map(|_| kinds[rng.usize(0..3)]));
    let stencil = [Stencil::Box, Stencil::Star][rng.usize(0..2)];
    let model = model_of(&blocks, &blocks, &boundaries, |block, mut at| {
        let outside = axes_not_owned(block, &at, &boundaries);
        for (axis, at) in at.iter_mut().enumerate() {
            let length = global[axis] as isize;
            match boundaries[axis] {
                _ if !held_along(block, axis).contains(at) => return None,
                Boundary::Open if !(0..length).contains(at) => return None,
                Boundary::Periodic => *at = at.rem_euclid(length),
                _ => {}
            }
        }
        (outside == 1 || outside > 1 && stencil == Stencil::Box).then_some(at)
    });
    let own = &blocks[comm.rank() as usize];
    let pattern = model
        .build(|gaps| Pattern::builder().allow_gaps(gaps).halo(comm, own, &boundaries, stencil));
    Drawn { pattern, model, slices: Slices::Halo }
}

fn redistribution(comm: &SimpleCommunicator, rng: &mut Rng, scale: usize) -> Drawn {
    let (global, _) = random_array(rng, scale.min(10));
    let [from, to] = [(); 2].map(|()| dealt_blocks(rng, &global, comm.size() as usize, 1));
    let open = vec![Boundary::Open; global.len()];
    let model = model_of(&from, &to, &open, |to, at| to.owns(&at).then_some(at));
    let rank = comm.rank() as usize;
    let pattern = model.build(|gaps| {
        Pattern::builder().allow_gaps(gaps).redistribute(comm, &from[rank], &to[rank])
    });
    Drawn { pattern, model, slices: Slices::Two }
}

fn offsets_of(counts: &[usize]) -> Vec<usize> {
    let mut offsets = vec![0];
    counts.iter().enumerate().for_each(|(nth, count)| offsets.push(offsets[nth] + count));
    offsets
}

impl Drawn {
    fn expanded(&self, rng: &mut Rng, rank: usize) -> Self {
        let Model { source_lens, sources, .. } = &self.model;
        let random = |&len: &usize| Vec::from_iter((0..len).map(|_| rng.usize(0..4)));
        let given = Vec::from_iter(source_lens.iter().map(random));
        let is_two = matches!(self.slices, Slices::Two);
        let of_target = |rank: usize| {
            let count = |(index, source): (usize, &Option<(usize, usize)>)| match *source {
                Some((owner, index)) => given[owner][index],
                None if is_two => 0,
                None => given[rank][index],
            };
            offsets_of(&Vec::from_iter(sources[rank].iter().enumerate().map(count)))
        };
        let target = Vec::from_iter((0..sources.len()).map(of_target));
        let source = if is_two {
            given.iter().map(|counts| offsets_of(counts)).collect()
        } else {
            target.clone()
        };
        let elements = |(cells, offsets): (&Vec<Option<(usize, usize)>>, &Vec<_>)| {
            let mut elements = Vec::new();
            for (cell, ends) in cells.iter().zip(offsets.windows(2)) {
                let element = |nth| cell.map(|(owner, index)| (owner, source[owner][index] + nth));
                elements.extend((0..ends[1] - ends[0]).map(element));
            }
            elements
        };
        let model = Model {
            source_lens: source.iter().map(|offsets| offsets[offsets.len() - 1]).collect(),
            sources: sources.iter().zip(&target).map(elements).collect(),
            gaps: Vec::new(),
        };
        let (counted, slices) = match &self.slices {
            Slices::List(owned) => {
                let expanded = owned.iter().zip(&source).map(|(&len, offsets)| offsets[len]);
                (owned[rank], Slices::List(expanded.collect()))
            }
            Slices::Halo => (source_lens[rank], Slices::Halo),
            Slices::Two => (source_lens[rank], Slices::Two),
        };
        let (pattern, offsets) = self.pattern.expand(&given[rank][..counted]).unwrap();
        assert!(offsets == target[rank]);
        Self { pattern, model, slices }
    }

    fn apart(mut self) -> Self {
        if let Slices::List(owned) = self.slices {
            self.model
                .sources
                .iter_mut()
                .zip(&owned)
                .for_each(|(cells, &len)| _ = cells.drain(..len));
            self.model.source_lens = owned;
        }
        Self { pattern: self.pattern.apart(), model: self.model, slices: Slices::Two }
    }

    /// `None` if an element would be received twice.
    fn reversed(&self) -> Option<Self> {
        let Model { source_lens, sources, .. } = &self.model;
        let mut back = Vec::from_iter(source_lens.iter().map(|&len| vec![None; len]));
        for (holder, cells) in sources.iter().enumerate() {
            for (ghost, source) in cells.iter().enumerate() {
                if let Some((owner, index)) = *source
                    && back[owner][index].replace((holder, ghost)).is_some()
                {
                    return None;
                }
            }
        }
        let source_lens = sources.iter().map(Vec::len).collect();
        let model = Model { source_lens, sources: back, gaps: Vec::new() };
        Some(Self { pattern: self.pattern.reversed(), model, slices: Slices::Two })
    }

    /// What the pattern says that it sends and receives is what the model has.
    fn check_lists(&self, rank: usize) {
        let Self { pattern, model, .. } = self;
        assert_eq!(
            (pattern.source_len(), pattern.target_len()),
            (model.source_lens[rank], model.sources[rank].len())
        );
        let listed = |shares: &[(i32, mpi_datatype::Shape)]| {
            let pairs = shares
                .iter()
                .flat_map(|(other, shape)| shape.indices().map(|index| (*other as usize, index)));
            sorted(pairs)
        };
        let cells = model.sources[rank].iter().enumerate();
        assert!(
            listed(pattern.receives())
                == sorted(cells.filter_map(|(index, source)| Some(((*source)?.0, index))))
        );
        let sent = model.sources.iter().enumerate().flat_map(|(holder, cells)| {
            let mine = cells.iter().flatten().filter(|(owner, _)| *owner == rank);
            mine.map(move |&(_, index)| (holder, index))
        });
        assert!(listed(pattern.sends()) == sorted(sent));
    }
}

fn sorted(pairs: impl Iterator<Item = (usize, usize)>) -> Vec<(usize, usize)> {
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_unstable();
    pairs
}

/// `MODEL_SEEDS` multiplies the number of trials.
fn run_trials(world: &SimpleCommunicator, seeds: u64, scale: usize) {
    let seeds = seeds * std::env::var("MODEL_SEEDS").map_or(1, |times| times.parse().unwrap());
    for size in 3..=5 {
        let comm = divide(world, size);
        let rank = comm.rank() as usize;
        for (kind, trial) in
            [ids as Trial, owners, sends, halo, redistribution].into_iter().enumerate()
        {
            for seed in 0..seeds {
                let rng = &mut Rng::with_seed(seed * 100 + size as u64);
                let way = WAYS[(seed as usize + size as usize + kind) % WAYS.len()];
                let check = |drawn: &Drawn, in_place: bool, what: &str| {
                    let context =
                        format!("{what} trial {kind}, seed {seed}, {size} ranks, {way:?}");
                    drawn.check_lists(rank);
                    let mut plan = way.builder(&comm).on(&drawn.pattern).unwrap();
                    drawn.model.check_steps(&mut plan, rank, in_place, &context);
                };
                let mut drawn = trial(&comm, rng, scale);
                check(&drawn, true, "plain");
                drawn.reversed().inspect(|reversed| check(reversed, true, "reversed"));
                if rng.bool() {
                    drawn = drawn.expanded(rng, rank);
                    check(&drawn, true, "expanded");
                }
                drawn = drawn.apart();
                if rng.bool() {
                    drawn = drawn.expanded(rng, rank);
                }
                check(&drawn, false, "apart");
            }
        }
    }
}

#[test]
fn small_patterns_match_the_model() {
    launcher::on_ranks(5, |world| run_trials(world, 12, 1));
}

#[test]
fn long_patterns_match_the_model() {
    launcher::on_ranks(5, |world| run_trials(world, 1, 700));
}

#[test]
fn patterns_over_tcp_match_the_model() {
    Job::ranks(5).over_tcp().run(|world| run_trials(world, 2, 5));
}
