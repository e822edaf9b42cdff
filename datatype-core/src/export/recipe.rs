//! The arguments of `MPI_Type_create_struct` for a definition, which C and Fortran share.

use super::model::{BaseType, Definition, Model};
use crate::types::layout::Scalar;

pub(super) struct Recipe {
    /// The definitions whose datatypes must be built first, each once.
    pub(super) parts: Vec<usize>,
    pub(super) blocks: Vec<Ingredient>,
}

/// One block of the struct datatype.
pub(super) struct Ingredient {
    pub(super) offset: usize,
    pub(super) count: usize,
    pub(super) item: Item,
}

#[derive(PartialEq)]
pub(super) enum Item {
    /// The name of a predefined datatype.
    Predefined(&'static str),
    /// An index into `parts`.
    Part(usize),
}

impl Recipe {
    pub(super) fn new(model: &Model, definition: &Definition) -> Self {
        let mut recipe = Self { parts: Vec::new(), blocks: Vec::new() };
        if definition.layout.sends_padding() {
            recipe.push_run(0, definition.layout.size(), Scalar::U8);
            return recipe;
        }
        for member in &definition.members {
            let of = model.resolve(&member.of, |alias| !alias.layout.sends_padding());
            match of.element {
                BaseType::Scalar(scalar) => recipe.push_run(member.offset, member.size, scalar),
                BaseType::Defined(index) => {
                    let item = recipe.part(index);
                    let count = of.dimensions.iter().product();
                    recipe.blocks.push(Ingredient { offset: member.offset, count, item });
                }
            }
        }
        recipe
    }

    /// The part for a definition, which is added if it is new.
    fn part(&mut self, definition: usize) -> Item {
        let known = self.parts.iter().position(|&part| part == definition);
        Item::Part(known.unwrap_or_else(|| {
            self.parts.push(definition);
            self.parts.len() - 1
        }))
    }

    /// Extends the last block where it can, since MPI is faster with fewer.
    fn push_run(&mut self, offset: usize, bytes: usize, scalar: Scalar) {
        let (item, size) = (Item::Predefined(predefined(scalar)), scalar.on_wire().size());
        match self.blocks.last_mut() {
            Some(last) if last.item == item && last.offset + last.count * size == offset => {
                last.count += bytes / size;
            }
            _ => self.blocks.push(Ingredient { offset, count: bytes / size, item }),
        }
    }
}

/// C's datatypes are valid in Fortran too, and only they match what Rust sends.
fn predefined(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I8 => "MPI_INT8_T",
        Scalar::I16 => "MPI_INT16_T",
        Scalar::I32 => "MPI_INT32_T",
        Scalar::I64 => "MPI_INT64_T",
        Scalar::U8 => "MPI_UINT8_T",
        Scalar::U16 => "MPI_UINT16_T",
        Scalar::U32 => "MPI_UINT32_T",
        Scalar::U64 => "MPI_UINT64_T",
        Scalar::F32 => "MPI_FLOAT",
        Scalar::F64 => "MPI_DOUBLE",
        Scalar::Bool => "MPI_C_BOOL",
        Scalar::Complex32 => "MPI_C_FLOAT_COMPLEX",
        Scalar::Complex64 => "MPI_C_DOUBLE_COMPLEX",
        Scalar::I128 | Scalar::U128 | Scalar::Char => predefined(scalar.on_wire()),
    }
}
