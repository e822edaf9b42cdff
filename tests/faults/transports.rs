//! What goes wrong only on the transports that clusters choose: UCX and libfabric.

use std::thread;
use std::time::Duration;

use launcher::transports;
use mpi::Threading;
use mpi::request::StaticScope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{Exchange, RequestSet, SendOptions};

use crate::{ROUTES, assert_fails, job};

fn on_every_transport(ranks: usize, body: impl Fn(&SimpleCommunicator)) {
    for transport in transports() {
        job(ranks).over(transport).timeout_secs(20).run(&body);
    }
}

#[derive(MpiMessage, Debug, PartialEq)]
struct Tile {
    step: u64,
    cells: Vec<f32>,
}

#[derive(MpiDatatype, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Header {
    kind: u8,
    time: f64,
}

/// Over libfabric, `MPI_Mrecv` never unpacks a datatype with gaps.
#[test]
fn a_receive_with_gaps_is_filled() {
    on_every_transport(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        let rows = Selection::<f64>::vector(8, 64, 128).unwrap();
        let numbers = Vec::from_iter((0..512).map(f64::from));
        let tile = Tile { step: 7, cells: (0..100_000).map(|cell| cell as f32).collect() };
        let columns = (vec![1_u64; 20_000], vec![2_u32; 30_000], vec![3_u8; 90_000]);
        let header = Header { kind: 3, time: 0.5 };
        if world.rank() == 0 {
            ROUTES.iter().for_each(|_| other.send_view(&numbers).unwrap());
            other.send_message(&tile).unwrap();
            other.send_message(&columns).unwrap();
            other.send(&Flexible::new(header, numbers));
            return;
        }
        for route in ROUTES {
            let mut grid = vec![-1.0; 1024];
            other.receive_view(&mut rows.view_mut(&mut grid).unwrap().with_route(route)).unwrap();
            for (row, expected) in grid.chunks(128).zip(numbers.chunks(64)) {
                assert!(row[..64] == *expected && row[64..] == [-1.0; 64], "{route:?}");
            }
        }
        let mut old = Tile { step: 1, cells: vec![-1.0; 100_000] };
        other.receive_message_into(&mut old).unwrap();
        assert!(old == tile);
        let mut old = (vec![0_u64; 20_000], vec![0_u32; 30_000], vec![0_u8; 90_000]);
        other.receive_message_into(&mut old).unwrap();
        assert!(old == columns);
        let (flexible, _) = other.receive_flexible::<Header, f64>().unwrap();
        assert!(*flexible.header() == header && flexible.items() == numbers);
    });
}

/// Over libfabric, Open MPI 4's `MPI_Mrecv` never acknowledges a synchronous send.
#[test]
fn a_synchronous_send_completes_whoever_takes_it() {
    on_every_transport(3, |world| {
        let next = world.process_at_rank((world.rank() + 1) % 3);
        let last = world.process_at_rank((world.rank() + 2) % 3);
        let mut sends = RequestSet::new();
        for tag in 0..4 {
            let options = SendOptions::synchronous(tag);
            sends.push(next.start_send_message(StaticScope, "hello", options).unwrap(), drop);
        }
        let view = next.start_send_view(StaticScope, [7_u8], SendOptions::synchronous(4));
        sends.push(view.unwrap(), drop);

        assert_eq!(last.receive_message_with_tag::<String>(0).unwrap().0, "hello");
        assert!(last.try_receive_message::<String>(1, Duration::MAX).unwrap().is_some());
        assert_fails(last.receive_message_with_tag::<f64>(2), "different type");
        sends.push_message::<String>(last, 3, |(text, _)| assert_eq!(text, "hello"));
        assert_fails(last.receive_view_with_tag(&mut [0_u8; 2], 4), "too short");
        assert_eq!(sends.wait_all().unwrap().len(), 6);

        let arrived = world.exchange_messages(&[(next.rank(), world.rank())]).unwrap();
        assert_eq!(arrived, [(last.rank(), last.rank())]);
        let mut plan = Exchange::<i32>::ghosts(world, 1, &[next.rank() as usize]).unwrap();
        let mut cells = [world.rank(), -1];
        plan.update(&mut cells).unwrap();
        assert_eq!(cells[1], next.rank());
    });
}

/// UCX and libfabric leave the count of an earlier message in the status of a cancelled receive.
#[test]
fn a_cancelled_receive_has_no_length() {
    on_every_transport(2, |world| {
        let other = world.process_at_rank(1 - world.rank());
        for _ in 0..5 {
            let long = other.start_receive_view(StaticScope, vec![0; 1000], 0).unwrap();
            world.barrier();
            other.send_view(&[1; 1000]).unwrap();
            assert_eq!(long.wait().unwrap().0, [1; 1000]);
            let (target, outcome) =
                other.start_receive_view(StaticScope, [5; 2], 1).unwrap().cancel();
            assert!(target == [5; 2] && outcome.unwrap().is_none());
        }
    });
}

/// Where a probe cannot claim its message, no other thread of ours may take it first.
#[test]
fn threads_that_share_a_source_each_get_whole_messages() {
    const EACH: usize = 150;
    for transport in transports() {
        job(2).over(transport).threading(Threading::Multiple).run(|world| {
            if world.rank() == 0 {
                for len in 0..3 * EACH {
                    world.process_at_rank(1).send_message(&vec![len; len]).unwrap();
                }
                return;
            }
            let receive = || {
                let world = SimpleCommunicator::world();
                let next = |_| world.process_at_rank(0).receive_message::<Vec<usize>>().unwrap().0;
                Vec::from_iter((0..EACH).map(next))
            };
            let mut all = thread::scope(|scope| {
                [(); 3].map(|()| scope.spawn(receive)).map(|thread| thread.join().unwrap()).concat()
            });
            all.sort_by_key(Vec::len);
            assert!(all.into_iter().eq((0..3 * EACH).map(|len| vec![len; len])));
        });
    }
}
