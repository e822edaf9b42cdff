//! What a program says about its members, and the call that writes the file.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use mpi::topology::Communicator;

use super::super::archive::{Directory, Piece, shown};
use super::super::call::{Call, Purpose};
use super::super::draft::{Draft, check_size_limit, require_regular_file};
use super::document::{Document, Lattice};
use super::table::{Table, refusal};
use crate::base::error::Result;
use crate::base::watch::Watch;

/// Describes members of a `.npz` file to ParaView, in a small XDMF file that points into it.
///
/// ```
/// use mpi_datatype::mpi::traits::*;
/// use mpi_datatype::{Block, npy};
///
/// mpi_datatype::run(|world| {
///     let path = std::env::temp_dir().join("mpi-datatype-plate.npz");
///     let block = Block::split(&[40, 30], &[world.size() as usize, 1], world.rank())?;
///     let mut out = npy::Writer::create(world, &path)?;
///     out.array("heat", &block, &vec![0.5; block.len()])?;
///     out.list("probes", &[[0.5, 1.5]])?;
///     out.commit()?;
///
///     npy::Xdmf::new()
///         .time(2.5)
///         .grid("heat", &[0.0, 0.0], &[0.1, 0.1])
///         .points("probes", "")
///         .write_beside(world, &path)?;
///     assert!(path.with_extension("xdmf").exists());
///     Ok(())
/// });
/// ```
///
/// Each field of a member becomes an array named `member.field`. The fields of structs need
/// ParaView's "XDMF Reader"; its "Xdmf3 Reader" shows only members of plain numbers or vectors.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is written until `write_beside`"]
pub struct Xdmf {
    time: Option<f64>,
    grids: Vec<Grid>,
    clouds: Vec<Cloud>,
    /// Each is a member of points, and a list with a value for each.
    columns: Vec<(String, String)>,
    /// Each is a member and one of its fields.
    left_out: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
struct Grid {
    member: String,
    origin: Vec<f64>,
    spacing: Vec<f64>,
}

#[derive(Clone, Debug)]
struct Cloud {
    member: String,
    position: String,
}

impl Xdmf {
    /// A description with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The time that ParaView shows for this file.
    pub fn time(mut self, time: f64) -> Self {
        self.time = Some(time);
        self
    }

    /// Shows an array as values at the points `origin + index * spacing`. Both have a number for
    /// each of the array's one to three axes. Arrays on the same points share a grid.
    ///
    /// ParaView's x is the axis that varies fastest in the file: the last one, unless the blocks
    /// were column-major.
    pub fn grid(mut self, member: &str, origin: &[f64], spacing: &[f64]) -> Self {
        let member = member.to_owned();
        self.grids.push(Grid { member, origin: origin.to_vec(), spacing: spacing.to_vec() });
        self
    }

    /// Shows a list as points. `position` is the field that has their two or three coordinates, as
    /// an array or as the fields `x`, `y` and `z`. It is `""` if the element itself has them.
    pub fn points(mut self, member: &str, position: &str) -> Self {
        self.clouds.push(Cloud { member: member.to_owned(), position: position.to_owned() });
        self
    }

    /// Shows the list `member` on the [`points`](Self::points) of another, which is as long.
    pub fn column(mut self, points: &str, member: &str) -> Self {
        self.columns.push((points.to_owned(), member.to_owned()));
        self
    }

    /// Leaves out a field of a member, such as `"name"` or `"state.history"`.
    pub fn without(mut self, member: &str, field: &str) -> Self {
        self.left_out.push((member.to_owned(), field.to_owned()));
        self
    }

    /// Writes rank 0's description of the file at `checkpoint`, under that path with the extension
    /// `xdmf`. Collective. It holds offsets into the checkpoint, so write it after every commit.
    ///
    /// # Errors
    /// Any failure reaches every rank, as [`Error::File`](crate::Error::File). The kind is
    /// `InvalidInput` for what XDMF cannot describe: compressed members, grids of over three axes,
    /// strings, half floats and `pod` fields, and a grid's field whose size does not divide that of
    /// its struct in the file.
    #[track_caller]
    pub fn write_beside(
        &self,
        comm: &(impl Communicator + ?Sized),
        checkpoint: impl AsRef<Path>,
    ) -> Result<()> {
        let _watch = Watch::begin("npy::Xdmf::write_beside");
        let checkpoint = checkpoint.as_ref();
        let path = checkpoint.with_extension("xdmf");
        let purpose = Purpose::writing("npy::Xdmf::write_beside", &path);
        Call::run::<u8, _>(comm, purpose, Ok(()), |call, _| {
            call.on_first_rank(|| self.replace(&path, checkpoint)).map(drop)
        })
    }

    fn replace(&self, path: &Path, checkpoint: &Path) -> io::Result<()> {
        if path == checkpoint {
            return Err(refusal("it is the checkpoint itself; give that the extension `npz`"));
        }
        let text =
            self.describe(checkpoint).map_err(|error| within(&format!("{checkpoint:?}"), error))?;
        check_size_limit(text.len() as u64)?;
        Draft::create(path)?.commit(None, &[Piece { offset: 0, bytes: text.into_bytes() }])
    }

    fn describe(&self, checkpoint: &Path) -> io::Result<String> {
        require_regular_file(&fs::metadata(checkpoint)?)?;
        let file = File::open(checkpoint)?;
        let mut directory = Directory::read(&file)?;
        let mut table = |member: &str, axes: usize| {
            let left_out = self.left_out.iter().filter(|(of, _)| of == member);
            let left_out = Vec::from_iter(left_out.map(|(_, field)| field.as_str()));
            let entry = directory.entry(member);
            entry
                .and_then(|entry| Table::read(&file, &entry, member, axes, &left_out))
                .map_err(|error| in_member(member, error))
        };
        if self.grids.is_empty() && self.clouds.is_empty() {
            return Err(refusal("no member is to be shown; name one with `grid` or `points`"));
        }
        if let Some((points, _)) = self.columns.iter().find(|(points, _)| !self.has_cloud(points)) {
            let reason =
                format!("a column lies on {}, which `points` has not named", shown(points));
            return Err(refusal(reason));
        }

        let mut document = Document::new(checkpoint, self.time)?;
        for Grid { member, origin, spacing } in &self.grids {
            let lattice =
                Lattice::new(origin, spacing).map_err(|error| in_member(member, error))?;
            let added = document.add_grid(lattice, table(member, origin.len())?);
            added.map_err(|error| in_member(member, error))?;
        }
        for Cloud { member, position } in &self.clouds {
            let columns = self.columns.iter().filter(|(points, _)| points == member);
            let columns =
                columns.map(|(_, column)| table(column, 1)).collect::<io::Result<Vec<_>>>()?;
            let added = document.add_points(&table(member, 1)?, position, &columns);
            added.map_err(|error| in_member(member, error))?;
        }
        Ok(document.finish())
    }

    fn has_cloud(&self, member: &str) -> bool {
        self.clouds.iter().any(|cloud| cloud.member == member)
    }
}

fn in_member(member: &str, error: io::Error) -> io::Error {
    within(&format!("member {}", shown(member)), error)
}

fn within(place: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{place}: {error}"))
}
