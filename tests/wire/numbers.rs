//! `all_to_all_view` does not pass one kind of number off as another.

use launcher::on_ranks;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use num_complex::Complex;

#[test]
fn other_numbers_of_the_same_size_are_an_error_on_every_rank() {
    on_ranks(2, |world| {
        let mut integers = [7_i64; 2];
        let within_a_rank = world.all_to_all_view(&[1.5_f64; 2], &mut integers);
        let narrower = world.all_to_all_view(&[1_i32; 4], &mut integers);
        let between_ranks = match world.rank() {
            0 => world.all_to_all_view(&[1_i64; 2], &mut integers),
            _ => world.all_to_all_view(&[1.5_f64; 2], &mut [0.0_f64; 2]),
        };
        let in_a_field = world.all_to_all_view(&[(1_u8, 1.5_f32); 2], &mut [(0_u8, 0_u32); 2]);
        for outcome in [within_a_rank, narrower, between_ranks, in_a_field] {
            let text = outcome.unwrap_err().to_string();
            assert!(text.contains("different kinds of numbers"), "{text}");
        }
        assert_eq!(integers, [7; 2]);
    });
}

#[test]
fn the_same_numbers_may_be_grouped_differently() {
    on_ranks(2, |world| {
        let mut numbers = [0.0_f64; 4];
        world.all_to_all_view(&[[1.5, 2.5]; 2], &mut numbers).unwrap();
        assert_eq!(numbers, [1.5, 2.5, 1.5, 2.5]);
        world.all_to_all_view(&[Complex::new(3.5, 4.5); 2], &mut numbers).unwrap();
        assert_eq!(numbers, [3.5, 4.5, 3.5, 4.5]);

        let mut pairs = [[(0_u8, 0.0_f32); 2]; 2];
        world.all_to_all_view(&[(1_u8, 1.5_f32); 4], &mut pairs).unwrap();
        assert_eq!(pairs, [[(1, 1.5); 2]; 2]);
    });
}
