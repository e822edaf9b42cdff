//! The seeded generator. It knows nothing of the library's layouts.

use fastrand::Rng;

/// Types that may be larger than this are not nested further.
const LARGEST_NESTED: usize = 1024;

pub struct Leaf {
    pub rust: &'static str,
    pub c: &'static str,
    pub mpi: &'static str,
}

const fn leaf(rust: &'static str, c: &'static str, mpi: &'static str) -> Leaf {
    Leaf { rust, c, mpi }
}

/// The first eight can tag an enum. The last two are picked less often.
pub static LEAVES: [Leaf; 15] = [
    leaf("u8", "uint8_t", "MPI_UINT8_T"),
    leaf("i8", "int8_t", "MPI_INT8_T"),
    leaf("u16", "uint16_t", "MPI_UINT16_T"),
    leaf("i16", "int16_t", "MPI_INT16_T"),
    leaf("u32", "uint32_t", "MPI_UINT32_T"),
    leaf("i32", "int32_t", "MPI_INT32_T"),
    leaf("u64", "uint64_t", "MPI_UINT64_T"),
    leaf("i64", "int64_t", "MPI_INT64_T"),
    leaf("f32", "float", "MPI_FLOAT"),
    leaf("f64", "double", "MPI_DOUBLE"),
    leaf("bool", "_Bool", "MPI_C_BOOL"),
    leaf("char", "uint32_t", "MPI_UINT32_T"),
    leaf("NonZeroU16", "uint16_t", "MPI_UINT16_T"),
    leaf("u128", "unsigned __int128", "MPI_UINT64_T"),
    leaf("i128", "__int128", "MPI_UINT64_T"),
];

#[derive(Clone, Copy)]
pub enum Element {
    Leaf(&'static Leaf),
    /// An earlier definition.
    Defined(usize),
    Phantom,
}

pub struct Field {
    pub element: Element,
    /// Outermost first.
    pub dimensions: Vec<usize>,
    /// Its element type, and its outermost length if it has one, are generic parameters.
    pub generic: bool,
}

impl Field {
    pub fn is_zero_size(&self) -> bool {
        matches!(self.element, Element::Phantom) || self.dimensions.contains(&0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Repr {
    C,
    Packed(usize),
    Aligned(usize),
    Transparent,
    Rust,
}

pub struct Variant {
    pub discriminant: i64,
    pub fields: Vec<Field>,
}

pub enum Body {
    Struct {
        repr: Repr,
        fields: Vec<Field>,
    },
    /// `c_union` is `repr(C, tag)` rather than `repr(tag)`.
    Enum {
        tag: &'static Leaf,
        c_union: bool,
        variants: Vec<Variant>,
    },
}

/// The type `T<its index>`. None is of size zero.
pub struct Definition {
    pub body: Body,
    pub send_padding: bool,
    size_bound: usize,
}

pub fn generate(seed: u64, count: usize) -> Vec<Definition> {
    let mut generator = Generator { rng: Rng::with_seed(seed), earlier: Vec::new() };
    for _ in 0..count {
        let definition = generator.definition();
        generator.earlier.push(definition);
    }
    generator.earlier
}

struct Generator {
    rng: Rng,
    earlier: Vec<Definition>,
}

impl Generator {
    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn definition(&mut self) -> Definition {
        let body = if self.one_in(4) { self.enumeration() } else { self.structure() };
        let size_bound = match &body {
            Body::Struct { fields, .. } => self.size_bound(fields),
            Body::Enum { variants, .. } => {
                variants.iter().map(|variant| self.size_bound(&variant.fields)).max().unwrap()
            }
        };
        Definition { body, send_padding: self.one_in(7), size_bound }
    }

    fn size_bound(&self, fields: &[Field]) -> usize {
        let bound = |field: &Field| {
            let element = match field.element {
                Element::Defined(index) => self.earlier[index].size_bound,
                _ => 8,
            };
            element * field.dimensions.iter().product::<usize>()
        };
        16 + fields.iter().map(bound).sum::<usize>()
    }

    fn structure(&mut self) -> Body {
        let repr = match self.rng.u32(..10) {
            0 | 1 => Repr::Packed(1 << self.rng.u32(..5)),
            2 | 3 => Repr::Aligned(1 << self.rng.u32(..8)),
            4 => Repr::Transparent,
            5 => Repr::Rust,
            _ => Repr::C,
        };
        let count = if repr == Repr::Transparent { 1 } else { self.rng.usize(1..8) };
        let mut fields: Vec<_> = (0..count).map(|_| self.field()).collect();
        while fields.iter().all(Field::is_zero_size) {
            fields[0] = self.field();
        }
        if let Repr::Packed(_) = repr {
            // Rust lets a packed type hold an `align(N)` one only inside an array.
            let nested = fields.iter_mut().filter(|f| matches!(f.element, Element::Defined(_)));
            nested.filter(|field| field.dimensions.is_empty()).for_each(|f| f.dimensions.push(1));
        }
        Body::Struct { repr, fields }
    }

    fn enumeration(&mut self) -> Body {
        let tag = &LEAVES[self.rng.usize(..8)];
        let most_fields = if self.one_in(3) { 0 } else { 3 };
        let mut discriminant =
            if tag.rust.starts_with('i') { -self.rng.i64(..).rem_euclid(129) } else { 0 };
        let mut variants = Vec::new();
        for _ in 0..self.rng.usize(1..6) {
            let fields = (0..self.rng.usize(..=most_fields)).map(|_| self.field()).collect();
            variants.push(Variant { discriminant, fields });
            discriminant += if self.one_in(2) { 1 } else { self.rng.i64(2..30) };
        }
        let c_union = variants.iter().any(|variant| !variant.fields.is_empty()) && self.one_in(2);
        Body::Enum { tag, c_union, variants }
    }

    fn field(&mut self) -> Field {
        let nested = self.rng.usize(..self.earlier.len().max(1));
        let can_nest = self.earlier.get(nested).is_some_and(|of| of.size_bound <= LARGEST_NESTED);
        let element = match self.rng.u32(..48) {
            0..14 if can_nest => Element::Defined(nested),
            14..16 => Element::Phantom,
            16 => Element::Leaf(&LEAVES[self.rng.usize(13..15)]),
            _ => Element::Leaf(&LEAVES[self.rng.usize(..13)]),
        };
        let rank = [0, 0, 0, 0, 1, 1, 2][self.rng.usize(..7)];
        let dimensions = (0..rank).map(|_| [0, 1, 2, 2, 3, 3, 4, 7][self.rng.usize(..8)]).collect();
        Field { element, dimensions, generic: self.one_in(6) }
    }
}
