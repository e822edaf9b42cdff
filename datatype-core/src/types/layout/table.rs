//! The printed form of a layout.

use std::fmt;

use super::tree::{Field, Kind, Layout};

struct Row {
    offset: usize,
    size: usize,
    label: String,
    type_name: String,
}

impl Row {
    fn padding(offset: usize, end: usize) -> Option<Self> {
        let label = "(padding)".to_owned();
        (offset < end).then(|| Self { offset, size: end - offset, label, type_name: String::new() })
    }

    fn field(field: &Field, prefix: &str) -> Self {
        let Field { name, offset, layout, .. } = *field;
        let note = match layout.size - layout.wire_size {
            _ if matches!(layout.kind, Kind::Opaque(_)) => " (opaque)".to_owned(),
            0 => String::new(),
            inside => format!(" (holds {} of padding)", bytes(inside)),
        };
        Self {
            offset,
            size: layout.size,
            label: format!("{prefix}{name}"),
            type_name: layout.name() + &note,
        }
    }
}

impl Layout {
    fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut end = 0;
        match self.kind {
            Kind::Struct { fields, .. } => {
                let mut fields = fields.to_vec();
                fields.sort_by_key(|field| (field.offset, field.layout.size));
                for field in &fields {
                    rows.extend(Row::padding(end, field.offset));
                    rows.push(Row::field(field, ""));
                    end = end.max(field.end());
                }
            }
            Kind::Enum { tag, variants, payload, .. } => {
                let values: Vec<String> = variants
                    .iter()
                    .map(|variant| {
                        format!("{} = {}", variant.name, tag.decimal(variant.discriminant))
                    })
                    .collect();
                let label = "(tag)".to_owned();
                rows.push(Row { offset: 0, size: tag.size(), label, type_name: values.join(", ") });
                rows.extend(Row::padding(tag.size(), payload.offset));
                for variant in variants {
                    let prefix = format!("{}.", variant.name);
                    rows.extend(variant.fields.iter().map(|field| Row::field(field, &prefix)));
                }
                end = payload.offset + payload.len;
            }
            _ => return rows,
        }
        rows.extend(Row::padding(end, self.size));
        rows
    }

    /// The fields by falling alignment and the size that gives, if it is smaller.
    fn tighter_order(&self) -> Option<(Vec<&'static str>, usize)> {
        let Kind::Struct { fields, .. } = self.kind else { return None };
        let size = fields
            .iter()
            .map(|field| field.layout.size)
            .sum::<usize>()
            .next_multiple_of(self.align);
        let mut fields = fields.to_vec();
        fields.sort_by_key(|field| std::cmp::Reverse(field.layout.align));
        (size < self.size).then(|| (fields.iter().map(|field| field.name).collect(), size))
    }

    fn write_advice(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((order, size)) = self.tighter_order() {
            let (order, saved) = (order.join(", "), bytes(self.size - size));
            write!(f, "\nReordering the fields as {order} would save {saved}: {size} in memory.")?;
        }
        if self.has_opaque {
            write!(
                f,
                "\nThe field `{}` is opaque: only MPI knows which of its bytes travel.",
                self.opaque_path()
            )
        } else if self.send_padding {
            write!(f, "\nPadding is sent too, so an array travels as one block of plain bytes.")
        } else if self.dense {
            write!(f, "\nNo padding is skipped: an array travels as one block.")
        } else {
            write!(
                f,
                "\n#[mpi(send_padding)] would send {} more per value, but an array as one block, \
                 which MPI moves faster than pieces.",
                bytes(self.size - self.wire_size)
            )
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, size) = (self.name(), bytes(self.size));
        write!(
            f,
            "{name}: {size} in memory, {} on the wire, alignment {}",
            self.wire_size, self.align
        )?;
        let rows = self.rows();
        let digits = self.size.to_string().len().max("offset".len());
        let width =
            rows.iter().map(|row| row.label.chars().count()).fold("field".len(), usize::max);
        if !rows.is_empty() {
            write!(f, "\n  {:>digits$}  {:>digits$}  {:width$}  type", "offset", "size", "field")?;
        }
        for Row { offset, size, label, type_name } in rows {
            let line = format!("  {offset:>digits$}  {size:>digits$}  {label:width$}  {type_name}");
            write!(f, "\n{}", line.trim_end())?;
        }
        self.write_advice(f)
    }
}

fn bytes(count: usize) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}
