//! Generated code compiles whatever surrounds it.

mod hostile {
    #![no_implicit_prelude]
    #![forbid(unsafe_code)]
    #![deny(
        warnings,
        clippy::pedantic,
        clippy::nursery,
        unused_qualifications,
        unused_results,
        trivial_casts,
        trivial_numeric_casts,
        single_use_lifetimes
    )]

    /// Stands for a library that re-exports this one.
    pub mod facade {
        pub use ::mpi_datatype as renamed;
    }

    #[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros)]
    mod shadows {
        pub struct Option;
        pub struct Result;
        pub struct Some;
        pub struct None;
        pub struct Ok;
        pub struct Default;
        pub struct Layout;
        pub struct Field;
        pub struct u128;
        pub struct usize;
        pub const decoder: () = ();
        pub const value: () = ();
        pub mod core {}
        pub mod std {}
        pub mod mpi_datatype {}
    }
    #[allow(unused_imports, clippy::wildcard_imports)]
    use shadows::*;

    #[derive(facade::renamed::MpiDatatype)]
    #[mpi(crate = "self::facade::renamed", send_padding)]
    #[repr(C)]
    pub struct Fixed<T, const N: ::core::primitive::usize> {
        pub r#fn: [T; N],
        #[mpi(pod)]
        pub raw: u16,
    }

    #[derive(::mpi_datatype::MpiDatatype)]
    #[repr(C, u8)]
    #[allow(clippy::upper_case_acronyms)]
    pub enum Choice<T> {
        Out = 3,
        LAYOUT(T, (T, u8)),
        IMAGE { x: f32 },
    }

    #[derive(facade::renamed::MpiMessage)]
    #[mpi(crate = "self::facade::renamed")]
    pub enum Variable<'a, T> {
        Empty,
        Full {
            items: ::std::vec::Vec<Choice<T>>,
            next: ::std::boxed::Box<Self>,
            #[mpi(skip)]
            cache: &'a str,
            #[mpi(serde)]
            path: ::std::path::PathBuf,
        },
    }

    #[derive(::mpi_datatype::MpiMessage)]
    pub enum Never {}

    #[derive(::mpi_datatype::MpiMessage)]
    #[mpi(validate = "accept")]
    pub struct Adapted<'a> {
        #[mpi(with = "same")]
        pub number: u8,
        pub borrowed: &'a Checked,
    }

    #[derive(::mpi_datatype::MpiDatatype)]
    #[mpi(validate = "accept")]
    #[repr(C)]
    pub struct Checked(pub u8);

    #[allow(clippy::unnecessary_wraps)]
    const fn accept<T>(_: &T) -> ::core::result::Result<(), u8> {
        ::core::result::Result::Ok(())
    }

    mod same {
        pub const fn to_message<T>(number: &T) -> &T {
            number
        }

        pub const fn from_message(number: u8) -> u8 {
            number
        }
    }

    #[derive(::mpi_datatype::MpiMessage)]
    pub struct Nothing;

    #[derive(::mpi_datatype::MpiDatatype)]
    #[repr(u8)]
    #[deprecated]
    #[allow(dead_code)]
    pub enum Old {
        #[deprecated]
        Older,
    }

    #[derive(::mpi_datatype::MpiMessage)]
    #[allow(deprecated, dead_code)]
    pub struct HoldsOld(Old);
}

#[test]
fn hostile_surroundings_change_nothing() {
    use hostile::{Choice, Fixed, Never, Nothing, Variable};
    use mpi_datatype::prelude::*;

    let adapted = hostile::Adapted { number: 1, borrowed: &hostile::Checked(2) };
    assert_eq!(mpi_datatype::to_bytes(&adapted).unwrap()[..2], [1, 2]);
    assert_eq!(Fixed::<u8, 3>::LAYOUT.wire_size(), 6);
    assert!(
        <Choice<u8> as MpiDatatype>::LAYOUT.to_string().contains("Out = 3, LAYOUT = 4, IMAGE = 5")
    );
    launcher::on_ranks(1, |world| {
        let items = vec![Choice::Out, Choice::LAYOUT(1u8, (2, 3)), Choice::IMAGE { x: 1.0 }];
        let full = Variable::Full {
            items,
            next: Box::new(Variable::Empty),
            cache: "local",
            path: "a/b".into(),
        };
        let all = world.all_gather_messages(&(full, Nothing, None::<Never>)).unwrap();
        let Variable::Full { items, cache, path, .. } = &all[0].0 else {
            panic!("another variant")
        };
        assert!(matches!(
            items[..],
            [Choice::Out, Choice::LAYOUT(1, (2, 3)), Choice::IMAGE { x: 1.0 }]
        ));
        assert_eq!((*cache, path.to_str()), ("", Some("a/b")));
    });
}
