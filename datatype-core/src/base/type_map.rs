//! A map from types to values that lives as long as the program, and is read without a lock.

use std::any::TypeId;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

const BUCKETS: usize = 512;

/// Rust has no generic statics, so what is computed once per type is looked up here.
pub(crate) struct TypeMap<V> {
    buckets: [Link<V>; BUCKETS],
}

type Link<V> = OnceLock<Box<Node<V>>>;

struct Node<V> {
    key: TypeId,
    value: V,
    next: Link<V>,
}

impl<V> TypeMap<V> {
    pub(crate) const fn new() -> Self {
        Self { buckets: [const { OnceLock::new() }; BUCKETS] }
    }

    #[inline]
    pub(crate) fn get<T: ?Sized>(&self) -> Option<&V> {
        self.get_at(typeid::of::<T>())
    }

    #[inline]
    pub(crate) fn get_at(&self, key: TypeId) -> Option<&V> {
        let mut node = self.bucket(key).get()?;
        while node.key != key {
            node = node.next.get()?;
        }
        Some(&node.value)
    }

    /// Stores `value` unless `T` has one already, and returns the one that is stored.
    pub(crate) fn insert<T: ?Sized>(&self, value: V) -> &V {
        self.insert_at(typeid::of::<T>(), value)
    }

    pub(crate) fn insert_at(&self, key: TypeId, value: V) -> &V {
        let mut value = Some(value);
        let mut link = self.bucket(key);
        loop {
            let node = link.get_or_init(|| {
                let value = value.take().expect("the search ends at the node that takes the value");
                Box::new(Node { key, value, next: OnceLock::new() })
            });
            if node.key == key {
                return &node.value;
            }
            link = &node.next;
        }
    }

    #[inline]
    fn bucket(&self, key: TypeId) -> &Link<V> {
        let mut bits = Bits(0);
        key.hash(&mut bits);
        &self.buckets[bits.finish() as usize % BUCKETS]
    }
}

/// A `TypeId` is a hash already; taking its bits as they are lets the bucket be a constant.
struct Bits(u64);

impl Hasher for Bits {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |bits, &byte| bits.rotate_left(8) ^ u64::from(byte));
    }
}
