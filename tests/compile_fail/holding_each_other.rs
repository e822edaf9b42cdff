use mpi_datatype::prelude::*;

#[derive(MpiMessage)]
struct Node<T>(T, Vec<Edge<T>>);

#[derive(MpiMessage)]
struct Edge<T>(T, Box<Node<T>>);

fn main() {
    _ = mpi_datatype::to_bytes(&Node(1u8, Vec::new()));
}
