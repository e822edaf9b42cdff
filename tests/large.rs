//! Messages past 2 GiB, which MPI-3 cannot count in an `int`.

use launcher::Job;
use mpi::traits::*;
use mpi_datatype::prelude::*;

#[derive(Default, MpiMessage)]
struct Samples {
    id: u32,
    data: Vec<f64>,
}

const LARGE: usize = 300_000_000;

fn samples(len: usize) -> Samples {
    let mut data = vec![0.0; len];
    (0..len).step_by(499).chain([len - 1]).for_each(|at| data[at] = at as f64);
    Samples { id: 7, data }
}

#[track_caller]
fn check(got: &Samples, len: usize) {
    assert_eq!((got.id, got.data.len()), (7, len));
    assert!((0..len).step_by(499).chain([len - 1]).all(|at| got.data[at] == at as f64));
}

/// One job, so that the cases never compete for memory.
#[test]
fn every_call_carries_a_header_and_300_million_doubles() {
    Job::ranks(2).timeout_secs(900).run(|world| {
        let (me, root) = (world.rank(), world.process_at_rank(0));
        let len_from = |rank| if rank == 0 { LARGE } else { 3 };
        let check_all =
            |all: &[Samples]| (0..2).for_each(|rank| check(&all[rank], len_from(rank as i32)));
        let mut mine = samples(len_from(me));

        let other = world.process_at_rank(1 - me);
        check(&other.send_receive_message(&mine, &other).unwrap().0, len_from(1 - me));
        check_all(&world.all_gather_messages(&mine).unwrap());
        world.process_at_rank(1).gather_messages(&mine).unwrap().inspect(|all| check_all(all));

        let mut parts = [samples(3), mine];
        check(&root.scatter_messages(Some(&parts[..])).unwrap(), len_from(1 - me));
        check(&world.all_to_all_messages(&parts).unwrap()[0], len_from(1 - me));
        mine = std::mem::take(&mut parts[1]);

        let sparse = [(1 - me, mine)];
        check(&world.exchange_messages(&sparse).unwrap()[0].1, len_from(1 - me));
        [(_, mine)] = sparse;
        root.broadcast_message(&mut mine).unwrap();
        check(&mine, LARGE);
        drop(mine);

        // No wrong message is too large to be consumed, and no count of items wraps.
        const BYTES: usize = (1 << 31) + 10;
        if me == 0 {
            let mut pairs = vec![0u16; BYTES / 2];
            (pairs[0], pairs[BYTES / 2 - 1]) = (0x0101, 0x0909);
            (0..2).for_each(|_| other.send(&pairs[..]));
        } else {
            assert!(other.receive_flexible::<(), u64>().is_err());
        }
        let (flexible, _) = other.receive_flexible::<u8, u8>().unwrap();
        let items = flexible.items();
        assert_eq!((*flexible.header(), items.len(), items[BYTES - 2]), (1, BYTES - 1, 9));
        if me == 1 {
            other.send(&flexible);
        }
    });
}

#[test]
fn slices_move_past_2_gib() {
    Job::ranks(2).timeout_secs(900).run(|world| {
        let (me, root) = (world.rank() as usize, world.process_at_rank(0));
        let (mine, len) = (samples([LARGE, 3][me]).data, [LARGE, 3][me]);
        let is_sample = |got: &[f64]| (0..got.len()).step_by(499).all(|at| got[at] == at as f64);
        let (mut all, counts) = world.all_gather_slices(&mine).unwrap();
        assert!(counts == [LARGE, 3] && is_sample(&all[..LARGE]) && all[LARGE + 2] == 2.0);

        let counts = world.all_to_all_slices_into(&mine, &[0, len], &mut all).unwrap();
        assert!(counts == [[0, 0], [LARGE, 3]][me] && is_sample(&all[..counts[0]]));
        let gathered = root.gather_slices_into(&mine, &mut all).unwrap();
        assert!(gathered.is_some() == (me == 0) && all[LARGE + 2] == 2.0);
        root.scatter_slices_into(Some((&mine, &[0, LARGE])), &mut all).unwrap();
        assert!(all.len() == me * LARGE && is_sample(&all));
    });
}

#[test]
fn selections_count_past_two_to_the_31() {
    const COUNT: usize = (1 << 31) + 11;
    let marks = || (0..COUNT).step_by(99_991).chain([COUNT - 1]).zip((1..=250).cycle());

    Job::ranks(2).timeout_secs(900).run(|world| {
        let other = world.process_at_rank(1 - world.rank());
        let run = Selection::<u8>::blocks(&[(1, COUNT)]).unwrap();
        let rows = Selection::<u8>::vector(2, COUNT, COUNT + 1).unwrap();
        let evens = Selection::<u8>::vector(COUNT, 1, 2).unwrap();
        for (selection, route, first, step, len) in [
            (&run, Route::Auto, 1, 1, COUNT),
            (&rows, Route::Packed, 0, 1, 2 * COUNT),
            (&evens, Route::Datatype, 0, 2, COUNT),
        ] {
            if world.rank() == 0 {
                let mut data = vec![0; 2 * COUNT + 1];
                marks().for_each(|(at, mark)| data[first + at * step] = mark);
                other.send_view(&selection.view(&data).unwrap().with_route(route)).unwrap();
            } else {
                let mut got = vec![0_u8; len];
                other.receive_view(&mut got).unwrap();
                assert!(marks().all(|(at, mark)| got[at] == mark));
            }
        }
    });
}
