use mpi_datatype::prelude::*;

struct Body {
    id: u32,
    name: String,
}

union Bits {
    flag: bool,
    byte: u8,
}

mod hidden {
    pub struct Inner {
        pub id: u64,
    }

    /// Its private `id` must not fall through to that of `Inner`.
    pub struct Handle {
        id: u8,
        inner: Box<Inner>,
    }

    impl std::ops::Deref for Handle {
        type Target = Inner;

        fn deref(&self) -> &Inner {
            &self.inner
        }
    }
}

fn repeated() {
    let _ = select_fields!(Body { id, id });
}

fn not_a_datatype() {
    let _ = select_fields!(Body { id, name });
}

fn of_a_union() {
    let _ = select_fields!(Bits { flag });
}

fn private() {
    let _ = select_fields!(hidden::Handle { id });
}

fn behind_a_pointer() {
    let _ = select_fields!(Box<Body> { id });
}

fn main() {}
