//! The two ways to keep atoms, and a rebuild and a step on each, by `Domain` and by hand.

use mpi_datatype::Domain;

use super::by_hand::{ByHand, receive_at_end};
use super::liquid::{Atom, Vector, add, plus};

pub trait Store {
    const NAME: &str;

    /// What travels of an atom that changes its owner, and of a new ghost.
    type Migrant: Copy;
    type Ghost: Copy;

    fn new(atoms: Vec<Atom>) -> Self;
    fn len(&self) -> usize;
    fn id(&self, index: usize) -> u64;
    fn x(&mut self, index: usize) -> &mut Vector;
    fn v(&self, index: usize) -> Vector;
    fn f(&mut self, index: usize) -> &mut Vector;

    fn rebuild(&mut self, domain: &mut Domain<3>);
    fn step(&mut self, domain: &mut Domain<3>);

    // For the exchange by hand.
    fn positions(&self) -> impl ExactSizeIterator<Item = &Vector>;
    fn truncate(&mut self, len: usize);
    fn swap_remove(&mut self, index: usize) -> Self::Migrant;
    fn push(&mut self, migrant: &Self::Migrant);
    fn ghost(&self, index: usize, shift: &Vector) -> Self::Ghost;
    /// Trades `sent` for `count` ghosts of the other rank.
    fn trade_ghosts(&mut self, sent: &[Self::Ghost], count: usize, buffer: &mut Vec<Self::Ghost>);
    fn append_images(&mut self, indices: &[u32], shift: &Vector);
    fn end_rebuild(&mut self) {}
    fn step_by_hand(&mut self, by_hand: &mut ByHand<Self>)
    where
        Self: Sized;
}

pub struct Structs(Vec<Atom>);

impl Store for Structs {
    const NAME: &str = "structs";

    type Migrant = Atom;
    type Ghost = Atom;

    fn new(atoms: Vec<Atom>) -> Self {
        Self(atoms)
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn id(&self, index: usize) -> u64 {
        self.0[index].id
    }

    fn x(&mut self, index: usize) -> &mut Vector {
        &mut self.0[index].x
    }

    fn v(&self, index: usize) -> Vector {
        self.0[index].v
    }

    fn f(&mut self, index: usize) -> &mut Vector {
        &mut self.0[index].f
    }

    fn rebuild(&mut self, domain: &mut Domain<3>) {
        domain.migrate(&mut self.0, |a| &mut a.x).unwrap();
        domain.add_ghosts(&mut self.0, |a| &mut a.x).unwrap();
    }

    fn step(&mut self, domain: &mut Domain<3>) {
        domain.update_ghosts(&mut self.0, |a| &mut a.x).unwrap();
        domain.accumulate(&mut self.0, |a| &mut a.f, add).unwrap();
    }

    fn positions(&self) -> impl ExactSizeIterator<Item = &Vector> {
        self.0.iter().map(|atom| &atom.x)
    }

    fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    fn swap_remove(&mut self, index: usize) -> Atom {
        self.0.swap_remove(index)
    }

    fn push(&mut self, migrant: &Atom) {
        self.0.push(*migrant);
    }

    fn ghost(&self, index: usize, shift: &Vector) -> Atom {
        let atom = &self.0[index];
        Atom { x: plus(&atom.x, shift), ..*atom }
    }

    fn trade_ghosts(&mut self, sent: &[Atom], count: usize, _: &mut Vec<Atom>) {
        receive_at_end(sent, count, &mut self.0);
    }

    fn append_images(&mut self, indices: &[u32], shift: &Vector) {
        append_from_within(&mut self.0, indices, |atom| Atom { x: plus(&atom.x, shift), ..*atom });
    }

    fn step_by_hand(&mut self, by_hand: &mut ByHand<Self>) {
        by_hand.forward(&mut self.0, |a| &mut a.x, |_| None);
        by_hand.reverse(&mut self.0, |a| &mut a.f, |_| None);
    }
}

/// Velocities have no ghosts, and forces do not migrate, since they are computed anew.
pub struct Columns {
    x: Vec<Vector>,
    v: Vec<Vector>,
    f: Vec<Vector>,
    id: Vec<u64>,
}

impl Store for Columns {
    const NAME: &str = "columns";

    type Migrant = (Vector, Vector, u64);
    type Ghost = (Vector, u64);

    fn new(atoms: Vec<Atom>) -> Self {
        Self {
            x: atoms.iter().map(|atom| atom.x).collect(),
            v: atoms.iter().map(|atom| atom.v).collect(),
            f: atoms.iter().map(|atom| atom.f).collect(),
            id: atoms.iter().map(|atom| atom.id).collect(),
        }
    }

    fn len(&self) -> usize {
        self.x.len()
    }

    fn id(&self, index: usize) -> u64 {
        self.id[index]
    }

    fn x(&mut self, index: usize) -> &mut Vector {
        &mut self.x[index]
    }

    fn v(&self, index: usize) -> Vector {
        self.v[index]
    }

    fn f(&mut self, index: usize) -> &mut Vector {
        &mut self.f[index]
    }

    fn rebuild(&mut self, domain: &mut Domain<3>) {
        let moved = domain.migrate(&mut self.x, |x| x).unwrap();
        moved.apply(&mut self.v).unwrap();
        moved.apply(&mut self.id).unwrap();
        domain.add_ghosts(&mut self.x, |x| x).unwrap();
        domain.copy_ghosts(&mut self.id).unwrap();
        self.end_rebuild();
    }

    fn step(&mut self, domain: &mut Domain<3>) {
        domain.update_ghosts(&mut self.x, |x| x).unwrap();
        domain.accumulate(&mut self.f, |f| f, add).unwrap();
    }

    fn positions(&self) -> impl ExactSizeIterator<Item = &Vector> {
        self.x.iter()
    }

    fn truncate(&mut self, len: usize) {
        self.x.truncate(len);
        self.id.truncate(len);
    }

    fn swap_remove(&mut self, index: usize) -> Self::Migrant {
        (self.x.swap_remove(index), self.v.swap_remove(index), self.id.swap_remove(index))
    }

    fn push(&mut self, &(x, v, id): &Self::Migrant) {
        self.x.push(x);
        self.v.push(v);
        self.id.push(id);
    }

    fn ghost(&self, index: usize, shift: &Vector) -> Self::Ghost {
        (plus(&self.x[index], shift), self.id[index])
    }

    fn trade_ghosts(&mut self, sent: &[Self::Ghost], count: usize, buffer: &mut Vec<Self::Ghost>) {
        buffer.clear();
        receive_at_end(sent, count, buffer);
        self.x.extend(buffer.iter().map(|(x, _)| x));
        self.id.extend(buffer.iter().map(|(_, id)| id));
    }

    fn append_images(&mut self, indices: &[u32], shift: &Vector) {
        append_from_within(&mut self.x, indices, |x| plus(x, shift));
        append_from_within(&mut self.id, indices, |id| *id);
    }

    fn end_rebuild(&mut self) {
        self.f.resize(self.x.len(), [0.0; 3]);
    }

    fn step_by_hand(&mut self, by_hand: &mut ByHand<Self>) {
        by_hand.forward(&mut self.x, |x| x, |all| Some(all));
        by_hand.reverse(&mut self.f, |f| f, |all| Some(all));
    }
}

fn append_from_within<T: Copy>(items: &mut Vec<T>, indices: &[u32], copy: impl Fn(&T) -> T) {
    items.reserve(indices.len());
    let (start, len) = (items.as_mut_ptr(), items.len());
    // SAFETY: the originals are the vector's values, and the copies go into its room after them.
    unsafe {
        let originals = std::slice::from_raw_parts(start, len);
        for (nth, &index) in indices.iter().enumerate() {
            start.add(len + nth).write(copy(&originals[index as usize]));
        }
        items.set_len(len + indices.len());
    }
}
