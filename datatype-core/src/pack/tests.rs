//! The compiled loops against a byte-by-byte model.

use fastrand::Rng;

use super::{Direction, Element};
use crate::datatype::MpiDatatype;
use crate::geometry::tests::random_shape;

/// `data` lists the offsets of the bytes of a `T` that travel, in order.
fn agrees_with_the_model<T: MpiDatatype>(data: &[usize]) {
    let (element, size) = (Element::whole::<T>(), size_of::<T>());
    for seed in crate::geometry::tests::seeds(400) {
        let rng = &mut Rng::with_seed(seed);
        let (shape, indices) = random_shape(rng, 1);
        let places: Vec<usize> = indices
            .iter()
            .flat_map(|index| data.iter().map(move |byte| index * size + byte))
            .collect();
        let mut random = |len| {
            let mut bytes = vec![0; len];
            rng.fill(&mut bytes);
            bytes
        };
        let (mut memory, mut wire) = (random(shape.end * size + 64), random(places.len() + 64));

        let mut expected = wire.clone();
        places.iter().enumerate().for_each(|(nth, &place)| expected[nth] = memory[place]);
        // SAFETY: both buffers are long enough.
        unsafe { element.copy(Direction::Pack, &shape, memory.as_mut_ptr(), wire.as_mut_ptr()) };
        assert!(wire == expected, "packing `{}`, seed {seed}", element.name());

        let mut target = random(memory.len());
        let mut expected = target.clone();
        places.iter().for_each(|&place| expected[place] = memory[place]);
        // SAFETY: as above.
        unsafe { element.copy(Direction::Unpack, &shape, target.as_mut_ptr(), wire.as_mut_ptr()) };
        assert!(target == expected, "unpacking `{}`, seed {seed}", element.name());
    }
}

#[test]
fn blocks_of_every_size_are_copied_exactly() {
    agrees_with_the_model::<u8>(&[0]);
    agrees_with_the_model::<[u8; 3]>(&[0, 1, 2]);
    agrees_with_the_model::<f32>(&[0, 1, 2, 3]);
    agrees_with_the_model::<[f64; 2]>(&Vec::from_iter(0..16));
    agrees_with_the_model::<()>(&[]);
}

#[test]
fn padding_is_left_out_and_left_alone() {
    type Pair = (u8, u16);
    let (byte, word) = (std::mem::offset_of!(Pair, 0), std::mem::offset_of!(Pair, 1));
    let pairs = |count| {
        Vec::from_iter((0..count).flat_map(|nth| [byte, word, word + 1].map(|at| 4 * nth + at)))
    };
    agrees_with_the_model::<Pair>(&pairs(1));
    agrees_with_the_model::<[Pair; 5]>(&pairs(5));
    // Too many stretches to unroll.
    agrees_with_the_model::<[Pair; 35]>(&pairs(35));
}
