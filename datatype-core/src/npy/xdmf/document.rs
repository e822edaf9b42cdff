//! The XML, in version 2 of XDMF.

use std::io;
use std::path::Path;

use super::super::archive::shown;
use super::table::{Column, Table, refusal};
use crate::base::error::join_path;
use crate::cells::geometry::Order;

pub(super) struct Document {
    /// The checkpoint's, escaped.
    file_name: String,
    time: Option<f64>,
    grids: Vec<Grid>,
}

struct Grid {
    name: String,
    /// Its topology and geometry. Grids that have the same are one.
    mesh: Vec<String>,
    attributes: Vec<String>,
}

/// Evenly spaced points, along an array's axes.
pub(super) struct Lattice<'a> {
    origin: &'a [f64],
    spacing: &'a [f64],
}

impl<'a> Lattice<'a> {
    pub(super) fn new(origin: &'a [f64], spacing: &'a [f64]) -> io::Result<Self> {
        if origin.len() != spacing.len() || !(1..=3).contains(&origin.len()) {
            return Err(refusal(format!(
                "its origin has {} numbers and its spacing {}; a grid has one to three axes, and a \
                 number of both for each",
                origin.len(),
                spacing.len()
            )));
        }
        if !origin.iter().chain(spacing).all(|it| it.is_finite()) || spacing.contains(&0.0) {
            return Err(refusal(format!(
                "its origin is {origin:?} and its spacing {spacing:?}; all must be finite, and no \
                 spacing zero"
            )));
        }
        Ok(Self { origin, spacing })
    }
}

/// Rows of a table that lie evenly spaced in the file.
struct Rows {
    start: u64,
    /// Slowest first.
    shape: Vec<usize>,
    stride: usize,
}

impl Document {
    pub(super) fn new(checkpoint: &Path, time: Option<f64>) -> io::Result<Self> {
        if let Some(time) = time.filter(|time| !time.is_finite()) {
            return Err(refusal(format!("the time is {time}; it must be finite")));
        }
        // The readers trim a name, and take `|` for the start of a selection.
        let is_kept = |name: &&str| {
            name.trim() == *name && !name.contains(|it| is_foreign_to_xml(it) || it == '|')
        };
        let name = checkpoint.file_name().and_then(|name| name.to_str()).filter(is_kept);
        let name = name.ok_or_else(|| {
            refusal(
                "XDMF cannot name this file; use UTF-8 without `|`, control characters, or spaces \
                 at either end",
            )
        })?;
        Ok(Self { file_name: escape(name), time, grids: Vec::new() })
    }

    pub(super) fn add_grid(&mut self, lattice: Lattice<'_>, table: Table) -> io::Result<()> {
        let is_uneven = |column: &&Column| !table.row_size.is_multiple_of(column.number.size);
        if let Some(column) = table.columns.iter().find(is_uneven) {
            return Err(refusal(format!(
                "its elements take {} bytes in the file, and XDMF can step through the field {} \
                 only by multiples of {}; store that field as a member of its own, widen the small \
                 fields, or leave it out with `Xdmf::without`",
                table.row_size,
                shown(&column.field),
                column.number.size
            )));
        }
        if table.shape.contains(&0) {
            return Ok(());
        }
        // VTK lays a mesh of two axes in the plane of y and z, so all are given three.
        let shape = in_three_axes(&table.shape, table.order, 1);
        let origin = in_three_axes(lattice.origin, table.order, 0.0);
        let spacing = in_three_axes(lattice.spacing, table.order, 1.0);
        let triple = |numbers: &[f64]| {
            let numbers = Vec::from_iter(numbers.iter().map(|number| format!("{number:?}")));
            let start =
                r#"<DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">"#;
            format!("{start}{}</DataItem>", numbers.join(" "))
        };
        let mut mesh = vec![format!(
            r#"<Topology TopologyType="3DCoRectMesh" Dimensions="{}"/>"#,
            words(&shape)
        )];
        mesh.extend(element(
            "Geometry",
            r#"GeometryType="ORIGIN_DXDYDZ""#,
            [triple(&origin), triple(&spacing)],
        ));
        let attributes =
            self.attributes(&table, &Rows { start: table.start, shape, stride: table.row_size });
        match self.grids.iter_mut().find(|grid| grid.mesh == mesh) {
            Some(grid) => grid.attributes.extend(attributes),
            None => self.grids.push(Grid { name: table.member, mesh, attributes }),
        }
        Ok(())
    }

    /// XDMF steps through a file by whole numbers. Where a row is no multiple of them, every second,
    /// fourth or eighth row is, so the points are given as that many pieces.
    pub(super) fn add_points(
        &mut self,
        points: &Table,
        position: &str,
        columns: &[Table],
    ) -> io::Result<()> {
        let len = points.shape[0];
        if let Some(column) = columns.iter().find(|column| column.shape[0] != len) {
            return Err(refusal(format!(
                "it has {len} points, but the column {} has {} values",
                shown(&column.member),
                column.shape[0]
            )));
        }
        let position = points.position(position)?;
        let tables = || [points].into_iter().chain(columns);
        let is_even = |pieces: &usize| {
            tables().all(|table| {
                let stride = pieces * table.row_size;
                table.columns.iter().all(|column| stride.is_multiple_of(column.number.size))
            })
        };
        let pieces = [1, 2, 4].into_iter().find(is_even).unwrap_or(8);
        for piece in 0..pieces.min(len) {
            let count = (len - piece).div_ceil(pieces);
            let rows = |table: &Table| Rows {
                start: table.start + (piece * table.row_size) as u64,
                shape: vec![count],
                stride: pieces * table.row_size,
            };
            let mut mesh = vec![format!(
                r#"<Topology TopologyType="Polyvertex" NumberOfElements="{count}" NodesPerElement="1"/>"#
            )];
            let axes = if position.components == 2 { "XY" } else { "XYZ" };
            let coordinates = self.item(&position, &rows(points));
            mesh.extend(element("Geometry", &format!(r#"GeometryType="{axes}""#), coordinates));
            let attributes =
                tables().flat_map(|table| self.attributes(table, &rows(table))).collect();
            let name = match pieces {
                1 => points.member.clone(),
                _ => format!("{} {}/{pieces}", points.member, piece + 1),
            };
            self.grids.push(Grid { name, mesh, attributes });
        }
        Ok(())
    }

    fn attributes(&self, table: &Table, rows: &Rows) -> Vec<String> {
        let attribute = |column: &Column| {
            let name = label(&join_path(&table.member, &column.field));
            let kind = match column.components {
                1 => "Scalar",
                2 | 3 => "Vector",
                9 => "Tensor",
                _ => "Matrix",
            };
            let properties = format!(r#"Name="{name}" AttributeType="{kind}" Center="Node""#);
            element("Attribute", &properties, self.item(column, rows))
        };
        table.columns.iter().flat_map(attribute).collect()
    }

    /// Points at a column in the checkpoint.
    fn item(&self, column: &Column, rows: &Rows) -> Vec<String> {
        let number = column.number;
        let binary = |dimensions: &[usize]| {
            format!(
                r#"<DataItem Format="Binary" Endian="{}" NumberType="{}" Precision="{}" Seek="{}" Dimensions="{}">{}</DataItem>"#,
                if number.big_endian { "Big" } else { "Little" },
                number.kind,
                number.size,
                rows.start + column.offset as u64,
                words(dimensions),
                self.file_name
            )
        };
        let with_last = |len: usize| [&rows.shape[..], &[len]].concat();
        let selected = with_last(column.components);
        let shown = if column.components == 1 { &rows.shape } else { &selected };
        if rows.stride == column.components * number.size {
            return vec![binary(shown)];
        }
        let axes = selected.len();
        let selection = format!(
            r#"<DataItem Format="XML" NumberType="Int" Precision="8" Dimensions="3 {axes}">{} {} {}</DataItem>"#,
            words(&vec![0; axes]),
            words(&vec![1; axes]),
            words(&selected)
        );
        let properties = format!(r#"ItemType="HyperSlab" Dimensions="{}""#, words(shown));
        element("DataItem", &properties, [selection, binary(&with_last(rows.stride / number.size))])
    }

    pub(super) fn finish(self) -> String {
        let time = self.time.map(|time| format!(r#"<Time Value="{time:?}"/>"#));
        let uniform = |grid: Grid, time: Option<String>| {
            let properties = format!(r#"Name="{}" GridType="Uniform""#, label(&grid.name));
            element("Grid", &properties, time.into_iter().chain(grid.mesh).chain(grid.attributes))
        };
        let collection = |kind: &str, lines: Vec<String>| {
            let properties =
                format!(r#"Name="{kind}" GridType="Collection" CollectionType="{kind}""#);
            element("Grid", &properties, lines)
        };
        let mut lines = match <[Grid; 1]>::try_from(self.grids) {
            Ok([only]) => uniform(only, time),
            Err(grids) => {
                let grids = grids.into_iter().flat_map(|grid| uniform(grid, None));
                collection("Spatial", time.into_iter().chain(grids).collect())
            }
        };
        // The newer reader finds a time only there.
        if self.time.is_some() {
            lines = collection("Temporal", lines);
        }
        let root =
            element("Xdmf", r#"Version="2.0""#, element("Domain", r#"Name="checkpoint""#, lines));
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", root.join("\n"))
    }
}

/// The lines of an element around those of its children.
fn element(tag: &str, properties: &str, inner: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = vec![format!("<{tag} {properties}>")];
    lines.extend(inner.into_iter().map(|line| format!("  {line}")));
    lines.push(format!("</{tag}>"));
    lines
}

/// The numbers for an array's axes, slowest first, after `filler` for those that it lacks.
fn in_three_axes<N: Copy>(numbers: &[N], order: Order, filler: N) -> Vec<N> {
    let own = order.slowest_first(numbers.len()).map(|axis| numbers[axis]);
    std::iter::repeat_n(filler, 3 - numbers.len()).chain(own).collect()
}

fn words(numbers: &[usize]) -> String {
    Vec::from_iter(numbers.iter().map(usize::to_string)).join(" ")
}

/// A name for ParaView's lists, which need one that is not empty.
fn label(name: &str) -> String {
    if name.is_empty() { "unnamed".to_owned() } else { escape(name) }
}

fn escape(text: &str) -> String {
    quick_xml::escape::escape(text.replace(is_foreign_to_xml, "\u{fffd}")).into_owned()
}

/// No escape can carry most of these, and a parser turns the rest into spaces.
fn is_foreign_to_xml(character: char) -> bool {
    character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}')
}
