//! What lies beyond an array's edges, and which cells a block wants.

/// What lies beyond the two ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Boundary {
    /// The cells of the other end.
    Periodic,
    /// Cells that belong to nobody. No step touches the ghosts there.
    Open,
    /// Cells that belong to the block beside them, as far as its ghosts reach. They are exchanged along
    /// the wall like any others, so a boundary condition that each block sets for its own stretch
    /// reaches its neighbours' corners, and `accumulate` loses nothing there.
    Wall,
}

/// Which ghosts of a block a halo exchange fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stencil {
    /// All of them, edges and corners included.
    Box,
    /// Those that lie straight across a face.
    Star,
}

/// Which of a holder's cells are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Interior,
    Ghosts { boundaries: &'a [Boundary], stencil: Stencil },
}

/// The axes on which a box of wanted cells takes in the holder's ghosts.
#[derive(Clone, Copy)]
pub(super) enum Widening {
    None,
    Across(usize),
    All,
}

impl Widening {
    pub(super) fn includes(self, axis: usize) -> bool {
        match self {
            Self::None => false,
            Self::Across(across) => axis == across,
            Self::All => true,
        }
    }
}

impl Wanted<'_> {
    pub(super) fn boundary(self, axis: usize) -> Boundary {
        match self {
            Self::Interior => Boundary::Open,
            Self::Ghosts { boundaries, .. } => boundaries[axis],
        }
    }

    /// Their boxes together are what a holder wants. For ghosts, each also has all that it owns.
    pub(super) fn widenings(self, axes: usize) -> Vec<Widening> {
        match self {
            Self::Ghosts { stencil: Stencil::Star, .. } => {
                (0..axes).map(Widening::Across).collect()
            }
            _ => vec![self.widest()],
        }
    }

    /// Its box holds those of all [`widenings`](Self::widenings).
    pub(super) fn widest(self) -> Widening {
        match self {
            Self::Interior => Widening::None,
            Self::Ghosts { .. } => Widening::All,
        }
    }
}
