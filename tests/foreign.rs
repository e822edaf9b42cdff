//! Other crates' types as fields and as buffers.

use std::fmt::Debug;

use glam::{Affine2, Affine3A, BVec3, DVec3, Mat3A, Mat4, Quat, U8Vec3, Vec2, Vec3, Vec3A};
use launcher::on_ranks;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use nalgebra::{Isometry3, Matrix2x3, Point3, Rotation2, UnitQuaternion, Vector3};
use num_complex::Complex;

#[derive(MpiDatatype, Clone, Debug, PartialEq)]
#[repr(C)]
struct Tagged<T> {
    tag: u8,
    value: T,
}

/// Rank 0 sends `items` twice: as fields of a derived struct, and bare.
fn assert_arrives<T>(world: &SimpleCommunicator, items: [T; 2])
where
    T: MpiDatatype + Clone + Debug + PartialEq,
{
    let tagged = items.clone().map(|value| Tagged { tag: 7, value });
    let (root, mut bare) = (world.process_at_rank(0), items.to_vec());
    if world.rank() == 0 {
        world.process_at_rank(1).send(&tagged[..]);
    } else {
        assert_eq!(launcher::receive_vec::<Tagged<T>>(&root), tagged);
        bare.reverse();
        assert_ne!(bare, items);
    }
    root.broadcast_into(as_buffer_mut(&mut bare));
    assert_eq!(bare, items);
}

#[test]
fn nalgebra_and_glam_share_a_struct() {
    #[derive(MpiDatatype, Clone, Debug, PartialEq)]
    #[repr(C)]
    struct Surface {
        n: Vector3<f64>,
        c: DVec3,
    }
    on_ranks(2, |world| {
        let surface = |x| Surface { n: Vector3::new(x, 2.0, 3.0), c: DVec3::new(4.0, 5.0, x) };
        assert_arrives(world, [surface(1.0), surface(-1.0)]);
    });
}

#[test]
fn a_bare_vec_of_vectors_is_a_message() {
    on_ranks(2, |world| {
        let normals: Vec<_> = (0..1000).map(|i| Vector3::new(f64::from(i), 0.5, -1.0)).collect();
        let other = world.process_at_rank(1 - world.rank());
        let (received, _): (Vec<Vector3<f64>>, _) =
            other.send_receive_message(&normals, &other).unwrap();
        assert_eq!(received, normals);
    });
}

#[test]
fn nalgebra_types_arrive() {
    on_ranks(2, |world| {
        let axis = Vector3::new(0.1, 0.2, 0.3);
        assert_arrives(world, [axis, -axis]);
        assert_arrives(world, [Point3::new(1u8, 2, 3), Point3::origin()]);
        assert_arrives(world, [Matrix2x3::new(1, 2, 3, 4, 5, 6), Matrix2x3::zeros()]);
        assert_arrives(world, [UnitQuaternion::new(axis), UnitQuaternion::identity()]);
        assert_arrives(world, [Rotation2::new(0.5f32), Rotation2::identity()]);
        assert_arrives(world, [Isometry3::new(-axis, axis), Isometry3::identity()]);
        assert_arrives(world, [axis.map(Complex::from), Vector3::repeat(Complex::i())]);
    });
}

#[test]
fn glam_types_arrive() {
    on_ranks(2, |world| {
        let (turn, shift) = (Quat::from_rotation_y(0.5), Vec3::new(1.0, 2.0, 3.0));
        assert_arrives(world, [turn, Quat::IDENTITY]);
        assert_arrives(world, [U8Vec3::new(1, 2, 3), U8Vec3::MAX]);
        assert_arrives(world, [Vec3A::from(shift), Vec3A::NEG_ONE]);
        assert_arrives(world, [Mat3A::from_quat(turn), Mat3A::ZERO]);
        assert_arrives(world, [Mat4::from_rotation_translation(turn, shift), Mat4::ZERO]);
        assert_arrives(world, [Affine2::from_angle_translation(0.5, Vec2::X), Affine2::ZERO]);
        assert_arrives(world, [Affine3A::from_rotation_translation(turn, shift), Affine3A::ZERO]);
        assert_arrives(world, [BVec3::new(true, false, true), BVec3::FALSE]);
    });
}

#[test]
fn spare_simd_lanes_are_written_by_a_receive() {
    assert_eq!(Vec3A::LAYOUT.wire_size(), size_of::<Vec3A>());
    assert_eq!(Mat3A::LAYOUT.wire_size(), size_of::<Mat3A>());
    assert_eq!(Affine3A::LAYOUT.wire_size(), size_of::<Affine3A>());
}

#[test]
fn a_matrix_travels_as_its_columns() {
    assert_eq!(Vector3::<f64>::LAYOUT.fingerprint(), DVec3::LAYOUT.fingerprint());
    on_ranks(2, |world| {
        if world.rank() == 0 {
            world.process_at_rank(1).send(as_buffer(&[Matrix2x3::new(1, 2, 3, 4, 5, 6)]));
        } else {
            assert_eq!(world.process_at_rank(0).receive_vec::<i32>().0, [1, 4, 2, 5, 3, 6]);
        }
    });
}

#[test]
fn built_in_reductions_know_complex_numbers_and_vectors() {
    #[derive(MpiDatatype, Debug, PartialEq)]
    #[repr(transparent)]
    struct Phase(Complex<f32>);

    on_ranks(2, |world| {
        let x = f64::from(world.rank()) + 1.0;
        let mut product = [Complex::<f64>::ZERO];
        let (mine, multiply) = ([Complex::new(x, 3.0)], SystemOperation::product());
        world.all_reduce_into(as_buffer(&mine), as_buffer_mut(&mut product), multiply);
        assert_eq!(product, [Complex::new(-7.0, 9.0)]);

        let mut phase = Phase(Complex::ZERO);
        world.all_reduce_into(&Phase(Complex::I), &mut phase, multiply);
        assert_eq!(phase, Phase(-Complex::ONE));

        let (mine, mut sum) = ([Vector3::new(x, 0.0, -x); 2], [Vector3::<f64>::zeros(); 2]);
        world.all_reduce_into(as_buffer(&mine), as_buffer_mut(&mut sum), SystemOperation::sum());
        assert_eq!(sum, [Vector3::new(3.0, 0.0, -3.0); 2]);
    });
}

mod other_crate {
    #[derive(bytemuck::Pod, bytemuck::Zeroable, Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    pub struct Colour {
        channels: [u16; 2],
        gamma: f32,
    }

    pub fn colour(level: u16) -> Colour {
        Colour { channels: [level, !level], gamma: 2.2 }
    }
}

#[test]
fn a_pod_field_with_private_fields_arrives() {
    #[derive(MpiDatatype, Clone, Debug, PartialEq)]
    #[repr(C)]
    struct Pixel<P: bytemuck::Pod> {
        depth: u8,
        #[mpi(pod)]
        colour: other_crate::Colour,
        #[mpi(pod)]
        history: [P; 2],
    }
    let pixel = |depth| {
        let colour = other_crate::colour(depth as u16);
        Pixel { depth, colour, history: [colour, other_crate::colour(900)] }
    };
    let header = mpi_datatype::export::c::<Pixel<other_crate::Colour>>().unwrap();
    assert!(header.contains("uint8_t padding[3];\n    uint8_t colour[8];"), "{header}");
    on_ranks(2, |world| assert_arrives(world, [pixel(1), pixel(2)]));
}
