//! Which views and requests may cross threads. Their raw pointers hide that from the compiler.

use mpi_datatype::{
    DynView, DynViewMut, MessageRequest, OwningRequest, Selection, View, ViewMut, ViewRequest,
};

/// Whether a type has a trait. An inherent constant wins over a trait's where its bound holds.
macro_rules! has {
    ($type:ty: $($bound:tt)+) => {{
        struct Probe<T>(T);
        #[allow(dead_code)]
        trait Lacks {
            const HAS: bool = false;
        }
        impl<T> Lacks for Probe<T> {}
        #[allow(dead_code)]
        impl<T: $($bound)+> Probe<T> {
            const HAS: bool = true;
        }
        std::hint::black_box(Probe::<$type>::HAS)
    }};
}

#[test]
fn a_request_stays_on_its_thread() {
    assert!(!has!(ViewRequest<'static>: Send) && !has!(MessageRequest<'static>: Send));
    assert!(!has!(OwningRequest<'static, Vec<u8>>: Send));
}

#[test]
fn a_view_crosses_threads_only_if_its_elements_are_known_to() {
    type Local = std::marker::PhantomData<*const ()>;
    assert!(has!(Selection<Local>: Send + Sync));
    assert!(has!(View<'static, f64>: Send + Sync) && has!(ViewMut<'static, f64>: Send + Sync));
    assert!(!has!(View<'static, Local>: Send) && !has!(ViewMut<'static, Local>: Send));
    assert!(!has!(DynView<'static>: Send) && !has!(DynView<'static>: Sync));
    assert!(!has!(DynViewMut<'static>: Send) && !has!(DynViewMut<'static>: Sync));
}
