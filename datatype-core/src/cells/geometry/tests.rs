//! Shapes against a plain list of indices.

use std::collections::HashSet;

use fastrand::Rng;

use super::clash::{ShapeAccess, contested_index};
use super::overlap::Footprint;
use super::{Order, Repeats, Shape};

/// A random shape and the indices that it should stand for. `spread` scales the gaps.
pub(crate) fn random_shape(rng: &mut Rng, spread: usize) -> (Shape, Vec<usize>) {
    let (shape, model): (_, Vec<usize>) = match rng.u8(0..5) {
        0 => {
            let (count, len, stride) = (rng.usize(0..6), rng.usize(0..40), rng.usize(0..50));
            let stride = stride * spread;
            let model = (0..count).flat_map(|block| block * stride..block * stride + len);
            (Shape::vector(count, len, stride), model.collect())
        }
        1 => {
            let sizes: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.usize(1..7)).collect();
            let subsizes: Vec<_> = sizes.iter().map(|&size| rng.usize(0..=size * 4)).collect();
            let subsizes: Vec<_> = subsizes.iter().map(|size| size.div_ceil(4)).collect();
            let starts: Vec<_> =
                sizes.iter().zip(&subsizes).map(|(size, sub)| rng.usize(0..=size - sub)).collect();
            let order = if rng.bool() { Order::RowMajor } else { Order::ColumnMajor };
            let inside = |&index: &usize| {
                let mut rest = index;
                (0..sizes.len()).all(|nth| {
                    let axis = if order == Order::RowMajor { sizes.len() - 1 - nth } else { nth };
                    let at = rest % sizes[axis];
                    rest /= sizes[axis];
                    (starts[axis]..starts[axis] + subsizes[axis]).contains(&at)
                })
            };
            let model = (0..sizes.iter().product()).filter(inside).collect();
            (Shape::subarray(&sizes, &subsizes, &starts, order), model)
        }
        2 => {
            let stride = |rng: &mut Rng| match rng.u8(0..4) {
                0 => rng.isize(-2..3),
                _ => rng.isize(-60..61) * spread as isize,
            };
            let most = if rng.u8(0..8) == 0 { 24 } else { 6 };
            let axes: Vec<_> =
                (0..rng.usize(0..4)).map(|_| (rng.usize(1..most), stride(rng))).collect();
            let mut steps = vec![0];
            for &(count, stride) in &axes {
                let along = |from| (0..count as isize).map(move |step| from + step * stride);
                steps = steps.into_iter().flat_map(along).collect();
            }
            let offset = rng.isize(0..9) - steps.iter().min().unwrap();
            let model = steps.iter().map(|step| (offset + step) as usize).collect();
            (Shape::strided(offset as usize, &axes), model)
        }
        3 => {
            let model: Vec<_> = (0..rng.usize(0..20)).map(|_| rng.usize(0..150) * spread).collect();
            (Shape::indexed(&model), model)
        }
        _ => {
            let lens = [0..4, 3..4, 0..90][rng.usize(0..3)].clone();
            let blocks: Vec<_> = (0..rng.usize(0..6))
                .map(|_| (rng.usize(0..400) * spread, rng.usize(lens.clone())))
                .collect();
            let model = blocks.iter().flat_map(|&(start, len)| start..start + len).collect();
            (Shape::blocks(&blocks), model)
        }
    };
    let shape = shape.unwrap();
    if rng.u8(0..4) > 0 {
        return (shape, model);
    }
    let (tiles, stride) = (rng.usize(0..4), rng.usize(0..200));
    let tiled = (0..tiles).flat_map(|tile| model.iter().map(move |index| index + tile * stride));
    (shape.repeated(tiles, stride as i128).unwrap(), tiled.collect())
}

fn indices(shape: &Shape) -> Vec<usize> {
    let mut all = Vec::new();
    shape.find_run(|run| {
        all.extend(run.start..run.end());
        None::<()>
    });
    all
}

/// Dense shapes get a bitmap and sparse ones a sorted list.
const SPREADS: [usize; 2] = [1, 997];

/// Miri runs about a thousand times slower.
pub(crate) fn seeds(count: u64) -> std::ops::Range<u64> {
    0..if cfg!(miri) { count.div_ceil(200) } else { count }
}

#[test]
fn shapes_list_the_indices_of_the_model() {
    for seed in seeds(5000) {
        let (shape, model) = random_shape(&mut Rng::with_seed(seed), 1);
        assert_eq!(indices(&shape), model, "seed {seed}");
        assert_eq!(Vec::from_iter(shape.indices()), model, "seed {seed}");
        assert_eq!(shape.len(), model.len(), "seed {seed}");
        assert_eq!(shape.low(), model.iter().copied().min().unwrap_or(0), "seed {seed}");
        assert_eq!(shape.end(), model.iter().max().map_or(0, |last| last + 1), "seed {seed}");
    }
}

#[test]
fn repeats_are_found_exactly() {
    let mut outcomes = [0; 2];
    for seed in seeds(10_000) {
        let (shape, model) = random_shape(&mut Rng::with_seed(seed), SPREADS[seed as usize % 2]);
        match shape.repeats() {
            Repeats::No => {
                assert_eq!(model.iter().collect::<HashSet<_>>().len(), model.len(), "seed {seed}");
                outcomes[0] += 1;
            }
            Repeats::At(index) => {
                assert!(model.iter().filter(|&&at| at == index).count() > 1, "seed {seed}");
                outcomes[1] += 1;
            }
            Repeats::Unknown => panic!("seed {seed} is small enough to decide"),
        }
    }
    assert!(outcomes.iter().all(|&seen| seen > seeds(1000).end), "{outcomes:?}");
}

#[test]
fn shared_indices_are_found_exactly() {
    let (mut shared, mut interleaved) = (0, 0);
    for seed in seeds(20_000) {
        let (rng, spread) = (&mut Rng::with_seed(seed), SPREADS[seed as usize % 2]);
        let ((a, in_a), (b, in_b)) = (random_shape(rng, spread), random_shape(rng, spread));
        let Ok(footprint) = Footprint::of(&[&a]) else { continue };
        let ranges_meet = a.low() < b.end() && b.low() < a.end();
        let in_a: HashSet<_> = in_a.into_iter().collect();
        if let Some(index) = footprint.shared_with(&b) {
            assert!(ranges_meet && in_a.contains(&index) && in_b.contains(&index), "seed {seed}");
            shared += 1;
        } else {
            assert!(!in_b.iter().any(|index| in_a.contains(index)), "seed {seed}");
            interleaved += usize::from(ranges_meet);
        }
    }
    assert!(
        shared.min(interleaved) as u64 > seeds(1000).end,
        "{shared} shared, {interleaved} interleaved"
    );
}

#[test]
fn a_contested_index_is_found_among_many_shapes() {
    let mut outcomes = [0; 2];
    for seed in seeds(10_000) {
        let (rng, spread) = (&mut Rng::with_seed(seed), SPREADS[seed as usize % 2]);
        let all = Vec::from_iter((0..rng.usize(0..6)).map(|_| {
            let (shape, model) = random_shape(rng, spread);
            (rng.bool() && shape.repeats() == Repeats::No, shape, HashSet::from_iter(model))
        }));
        let is_contested = |index: &usize| {
            let holds = |(.., model): &&(_, _, HashSet<usize>)| model.contains(index);
            let holders = Vec::from_iter(all.iter().filter(holds));
            holders.len() > 1 && holders.iter().any(|(writes, ..)| *writes)
        };
        let accesses = all.iter().map(|(writes, shape, _)| ShapeAccess { shape, writes: *writes });
        let found = contested_index(accesses.collect());
        match found {
            Some(index) => assert!(is_contested(&index), "seed {seed}"),
            None => assert!(!all.iter().flat_map(|one| &one.2).any(is_contested), "seed {seed}"),
        }
        outcomes[usize::from(found.is_some())] += 1;
    }
    assert!(outcomes.iter().all(|&seen| seen > seeds(1000).end), "{outcomes:?}");
}

#[test]
fn huge_shapes_are_judged_without_listing_them() {
    let side = 1 << 20;
    let cube = Shape::subarray(&[side; 3], &[side - 2; 3], &[1; 3], Order::RowMajor).unwrap();
    assert_eq!(cube.repeats(), Repeats::No);
    let windows = Shape::strided(0, &[(side, 1), (side, 1)]).unwrap();
    assert_eq!(windows.repeats(), Repeats::At(1));
    let tangle = Shape::strided(0, &[(side, 1 << 21), (side, (1 << 21) + 1)]).unwrap();
    assert_eq!(tangle.repeats(), Repeats::Unknown);
}

#[test]
fn impossible_geometry_names_the_index_and_the_length() {
    let refusal = |shape: crate::Result<Shape>| shape.unwrap_err().to_string();
    let most = usize::MAX;
    for (text, expected) in [
        (refusal(Shape::subarray(&[4, 9], &[2, 3], &[0, 7], Order::RowMajor)), "index 9 on axis 1"),
        (refusal(Shape::subarray(&[4], &[most], &[most], Order::RowMajor)), "length is 4"),
        (refusal(Shape::subarray(&[4, 9], &[2], &[0, 7], Order::RowMajor)), "got 2, 1 and 2"),
        (refusal(Shape::subarray(&[most / 4; 2], &[1; 2], &[0; 2], Order::RowMajor)), "overflows"),
        (refusal(Shape::strided(3, &[(3, -2)])), "index -1"),
        (refusal(Shape::strided(0, &[(2, isize::MIN)])), "before the start"),
        (refusal(Shape::strided(0, &[(1 << 40, 0), (1 << 40, 0)])), "overflows"),
        (refusal(Shape::vector(most, most, most)), "overflows"),
        (refusal(Shape::vector(3, 1, most)), "index 36893488147419103230"),
        (refusal(Shape::indexed(&[0, most])), "index 18446744073709551615"),
        (refusal(Shape::blocks(&[(most, most)])), "overflows"),
        (refusal(Shape::contiguous(most)), "overflows"),
    ] {
        assert!(text.contains(expected), "{text}");
    }
    assert_eq!(Shape::vector(0, most, most).unwrap().len(), 0);
    assert_eq!(Shape::vector(1, 2, most).unwrap().len(), 2);
}
