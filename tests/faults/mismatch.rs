//! Ranks that make different collective calls, or use different types.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::{fs, process};

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi_datatype::prelude::*;
use mpi_datatype::{
    ArgumentKind, Block, Boundary, Domain, Error, Exchange, Pattern, Result, Stencil, npy,
};

use crate::{assert_fails, job};

pub type Call = fn(&SimpleCommunicator) -> Result<()>;

/// Every collective of the crate, with the same type, root and length where it has them.
pub const COLLECTIVES: &[(&str, Call)] = &[
    ("broadcast_message", |comm| comm.process_at_rank(0).broadcast_message(&mut 7_u64)),
    ("gather_messages", |comm| comm.process_at_rank(0).gather_messages(&7_u64).map(drop)),
    ("scatter_messages", |comm| {
        let parts = (comm.rank() == 0).then(|| one_each(comm));
        comm.process_at_rank(0).scatter_messages(parts.as_deref()).map(drop)
    }),
    ("all_gather_messages", |comm| comm.all_gather_messages(&7_u64).map(drop)),
    ("all_to_all_messages", |comm| comm.all_to_all_messages(&one_each(comm)).map(drop)),
    ("exchange_messages", |comm| {
        let next = (comm.rank() + 1) % comm.size();
        let received = comm.exchange_messages(&[(next, 7_u64)])?;
        assert_eq!(received.len(), 1, "a call that failed left its message behind");
        Ok(())
    }),
    ("all_to_all_view", |comm| comm.all_to_all_view(&one_each(comm), &mut one_each(comm))),
    ("all_reduce_with", |comm| comm.all_reduce_with(&7, add).map(drop)),
    ("all_reduce_commutative_with", |comm| comm.all_reduce_commutative_with(&7, add).map(drop)),
    ("scan_with", |comm| comm.scan_with(&7, add).map(drop)),
    ("exclusive_scan_with", |comm| comm.exclusive_scan_with(&7, add).map(drop)),
    ("reduce_with", |comm| comm.process_at_rank(0).reduce_with(&7, add).map(drop)),
    ("reduce_commutative_with", |comm| {
        comm.process_at_rank(0).reduce_commutative_with(&7, add).map(drop)
    }),
    ("all_gather_slices", |comm| comm.all_gather_slices(&[7_u64]).map(drop)),
    ("all_to_all_slices", |comm| {
        comm.all_to_all_slices(&one_each(comm), &vec![1; comm.size() as usize]).map(drop)
    }),
    ("gather_slices", |comm| comm.process_at_rank(0).gather_slices(&[7_u64]).map(drop)),
    ("scatter_slices", |comm| {
        let (items, counts) = (one_each(comm), vec![1; comm.size() as usize]);
        comm.process_at_rank(0).scatter_slices(Some((&items[..], &counts[..]))).map(drop)
    }),
    ("exact_sum", |comm| comm.exact_sum([7.0]).map(drop)),
    ("sort_by_key", |comm| comm.sort_by_key(&mut one_each(comm), |item| *item)),
    ("all_reduce_messages", |comm| comm.all_reduce_messages(7_u64, |a, b| a + b).map(drop)),
    ("reduce_messages", |comm| {
        comm.process_at_rank(0).reduce_messages(7_u64, |a, b| a + b).map(drop)
    }),
    ("Exchange::ghosts", |comm| Exchange::<u64>::ghosts(comm, 1, &[0]).map(drop)),
    ("Exchange::halo", |comm| {
        let block = own_cell(comm).with_ghosts(&[1])?;
        Exchange::<u64>::halo(comm, &block, &[true], Stencil::Box).map(drop)
    }),
    ("Exchange::redistribute", |comm| {
        Exchange::<u64>::redistribute(comm, &own_cell(comm), &own_cell(comm)).map(drop)
    }),
    ("Exchange::new", |comm| Exchange::<u64>::new(comm, &[], &[]).map(drop)),
    ("Pattern::by_ids", |comm| Pattern::by_ids(comm, &[comm.rank() as u64], &[0]).map(drop)),
    ("Pattern::from_owners", |comm| Pattern::from_owners(comm, 1, &[(0, 0)]).map(drop)),
    ("Pattern::from_sends", |comm| Pattern::from_sends(comm, 1, &[(0, 0)]).map(drop)),
    ("Pattern::halo", |comm| {
        Pattern::halo(comm, &[own_cell(comm)], &[Boundary::Wall], Stencil::Box).map(drop)
    }),
    ("Pattern::redistribute", |comm| Pattern::redistribute(comm, &[], &[]).map(drop)),
    ("migrate", |comm| comm.migrate(&mut vec![7_u64], |_| 0).map(drop)),
    ("Domain::new", |comm| Domain::new(comm, &own_cell(comm), [0.0], [1.0], [true], 0.1).map(drop)),
    ("npy::write", |comm| npy::write(comm, file_to_write(), &own_cell(comm), &[7_u64])),
    ("npy::write_list", |comm| npy::write_list(comm, file_to_write(), &[7_u64])),
    ("npy::read", |comm| {
        npy::read(comm, file_to_read(), &Block::new(&[1], &[0], &[1])?, &mut [0_u64])
    }),
    ("npy::read_list", |comm| npy::read_list::<u64>(comm, file_to_read()).map(drop)),
    ("npy::read_header", |comm| npy::read_header(comm, file_to_read()).map(drop)),
    ("npy::Writer::create", |comm| npy::Writer::create(comm, archive())?.commit()),
    ("npy::Reader::open", |comm| is_absent(npy::Reader::open(comm, no_file()).map(drop))),
    ("npy::Xdmf::write_beside", |comm| is_absent(npy::Xdmf::new().write_beside(comm, no_file()))),
    ("verify", |comm| comm.verify::<u64>()),
];

fn one_each(comm: &SimpleCommunicator) -> Vec<u64> {
    vec![7; comm.size() as usize]
}

fn own_cell(comm: &SimpleCommunicator) -> Block {
    let ranks = [comm.size() as usize];
    Block::split(&ranks, &ranks, comm.rank()).unwrap()
}

fn file_to_write() -> PathBuf {
    launcher::scratch_dir().join("written.npy")
}

fn archive() -> PathBuf {
    launcher::scratch_dir().join("written.npz")
}

fn no_file() -> PathBuf {
    launcher::scratch_dir().join("absent.npz")
}

/// A call learns that a file is absent only once the ranks have agreed to it.
fn is_absent(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::File { kind: ErrorKind::NotFound, .. }) => Ok(()),
        other => other,
    }
}

/// A list of one `u64`. The first rank to come puts it there whole, so no reader sees it change.
fn file_to_read() -> PathBuf {
    let text = b"{'descr': '<u8', 'fortran_order': False, 'shape': (1,)}\n";
    let bytes = [&b"\x93NUMPY\x01\0"[..], &[text.len() as u8, 0], text, &7_u64.to_le_bytes()];
    let path = launcher::scratch_dir().join("read.npy");
    if !path.exists() {
        let own = path.with_extension(process::id().to_string());
        fs::write(&own, bytes.concat()).unwrap();
        _ = fs::hard_link(own, &path);
    }
    path
}

fn add(a: &u64, b: &u64) -> u64 {
    a + b
}

#[track_caller]
fn assert_mismatch(result: Result<()>, case: &str) {
    let Err(error) = result else { panic!("{case} succeeded") };
    assert_eq!(error.argument_kind(), Some(ArgumentKind::RanksDiffer), "{case}: {error}");
    assert!(error.to_string().contains("another collective call"), "{case}: {error}");
}

#[test]
fn the_profile_has_a_line_for_every_collective() {
    let outcome = job(2).env("MPI_DATATYPE_PROFILE", "1").run_uninitialized(|| {
        mpi_datatype::run(|world| Ok(COLLECTIVES.iter().try_for_each(|(_, call)| call(world))?));
    });
    for (name, _) in COLLECTIVES {
        assert!(outcome.contains(&format!("\n{name} ")), "{name} is not watched");
    }
}

#[test]
fn any_two_collectives_fail_on_every_rank() {
    for ranks in [2, 3] {
        job(ranks).timeout_secs(600).run(|world| {
            for (name, call) in COLLECTIVES {
                for (other_name, other) in COLLECTIVES.iter().filter(|(other, _)| other != name) {
                    let comm = world.duplicate();
                    let mine = if comm.rank() == 0 { call } else { other };
                    for when in ["first", "later"] {
                        assert_mismatch(mine(&comm), &format!("{when} {name} and {other_name}"));
                        call(&comm).unwrap();
                        other(&comm).unwrap();
                    }
                }
            }
        });
    }
}

/// The calls that put something in their ballots, with so many values.
type SizedCall = fn(&SimpleCommunicator, usize) -> Result<()>;

const CARRYING: &[(&str, SizedCall)] = &[
    ("all_reduce_with", |comm, len| {
        let sums = comm.all_reduce_with(&vec![7; len], add)?;
        assert!(sums == vec![7 * comm.size() as u64; len]);
        Ok(())
    }),
    ("reduce_with", |comm, len| comm.process_at_rank(0).reduce_with(&vec![7; len], add).map(drop)),
    ("all_gather_slices", |comm, len| {
        assert!(comm.all_gather_slices(&vec![7_u64; len])?.0 == one_each(comm).repeat(len));
        Ok(())
    }),
    ("all_to_all_slices", |comm, len| {
        let counts = vec![len; comm.size() as usize];
        comm.all_to_all_slices(&one_each(comm).repeat(len), &counts).map(drop)
    }),
    ("exchange_messages", |comm, len| {
        let received = comm.exchange_messages(&vec![(0, 7_u64); len.min(300)])?;
        assert!(comm.rank() > 0 || received.len() == len.min(300) * comm.size() as usize);
        Ok(())
    }),
    ("exact_sum", |comm, len| {
        comm.exact_sum((0..len).map(|nth| 1.2_f64.powi(nth as i32))).map(drop)
    }),
];

#[test]
fn calls_of_any_two_sizes_fail_on_every_rank_whatever_the_hold() {
    const LENGTHS: [usize; 3] = [1, 100, 3000];
    job(3).timeout_secs(600).run(|world| {
        let cases = CARRYING.iter().flat_map(|(name, call)| LENGTHS.map(|len| (name, call, len)));
        for (name, call, len) in cases.clone() {
            // A loop, which gets the hold that the call wants.
            (0..17).for_each(|_| call(world, len).unwrap());
            for (other_name, other, other_len) in cases.clone().filter(|case| case.0 != name) {
                let outcome =
                    if world.rank() == 1 { other(world, other_len) } else { call(world, len) };
                assert_mismatch(outcome, &format!("{name} of {len}, {other_name} of {other_len}"));
            }
            call(world, len).unwrap();
        }
    });
}

#[test]
fn a_skipped_exchange_fails_the_next_collective() {
    job(3).run(|world| {
        for len in [1, 100_000, 1] {
            let out = if world.rank() == 1 { vec![(0, vec![7_u64; len])] } else { vec![] };
            let step = || {
                if !out.is_empty() {
                    world.exchange_messages(&out)?;
                }
                world.all_reduce_with(&1, add).map(drop)
            };
            assert_mismatch(step(), "a skipped exchange");
            assert_eq!(world.exchange_messages::<Vec<u64>>(&[]), Ok(vec![]));
        }
    });
}

#[test]
fn a_message_of_another_type_names_both_if_the_receiver_has_used_it() {
    #[derive(MpiMessage, Debug)]
    struct Apple(u32);
    #[derive(MpiMessage, Debug)]
    struct Pear(String);

    job(1).run(|world| {
        let own = world.this_process();
        let result = own.send_receive_message::<Pear>(&Apple(1), &own).map(drop);
        assert_fails(result.clone(), "Apple");
        assert_fails(result, "Pear");
    });
}
