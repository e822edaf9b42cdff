//! Checkpoints past 4 GiB, where 32-bit offsets and counts wrap.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use launcher::{Job, scratch_dir};
use mpi::traits::*;
use mpi_datatype::{Block, npy};

const ROWS: usize = 33_000;
const COLUMNS: usize = 16_400;

/// Removes the test's files, even after a failure.
struct Directory(PathBuf);

impl Drop for Directory {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// Every value is zero but the first and last of each row's half, which tell their place. So most
/// of the memory that is written is never touched.
fn marks(block: &Block) -> impl Iterator<Item = (usize, u64)> {
    let columns = [0, COLUMNS / 2 - 1, COLUMNS / 2, COLUMNS - 1];
    (0..ROWS).flat_map(move |row| columns.map(|column| (row, column))).filter_map(
        |(row, column)| {
            let place = row * COLUMNS + column;
            let index = match block.global() {
                [_] => block.index_of(&[place as isize]),
                _ => block.index_of(&[row as isize, column as isize]),
            };
            Some((index?, place as u64 + 1))
        },
    )
}

fn marked(block: &Block) -> Vec<u64> {
    let mut data = vec![0; block.len()];
    marks(block).for_each(|(index, mark)| data[index] = mark);
    data
}

#[track_caller]
fn check(block: &Block, mut data: Vec<u64>) {
    assert_eq!(data.len(), block.len());
    marks(block).for_each(|(index, mark)| assert_eq!(std::mem::take(&mut data[index]), mark));
    let zeros = [0; 4096];
    assert!(data.chunks(zeros.len()).all(|chunk| *chunk == zeros[..chunk.len()]));
}

#[test]
fn a_grid_and_one_rank_s_list_of_over_4_gib() {
    let directory = Directory(scratch_dir().join("large"));
    fs::create_dir_all(&directory.0).unwrap();
    let path = directory.0.join("large.npy");
    Job::ranks(2).timeout_secs(900).run(|world| {
        let (rank, len) = (world.rank(), ROWS * COLUMNS);
        let check_end = || {
            let (file, mut last) = (fs::File::open(&path).unwrap(), [0; 8]);
            assert_eq!(file.metadata().unwrap().len(), 128 + 8 * len as u64);
            file.read_exact_at(&mut last, 120 + 8 * len as u64).unwrap();
            assert!(8 * len > 1 << 32 && u64::from_le_bytes(last) == len as u64);
        };
        let columns = Block::split(&[ROWS, COLUMNS], &[1, 2], rank).unwrap();
        npy::write(world, &path, &columns, &marked(&columns)).unwrap();
        check_end();
        let rows = Block::split(&[ROWS, COLUMNS], &[2, 1], rank).unwrap();
        let mut data = vec![0; rows.len()];
        npy::read(world, &path, &rows, &mut data).unwrap();
        check(&rows, data);
        if rank == 0 {
            fs::remove_file(&path).unwrap();
        }

        let all_or_none = Block::new(&[len], &[0], &[len * rank as usize]).unwrap();
        npy::write_list(world, &path, &marked(&all_or_none)).unwrap();
        check_end();
        check(&Block::split(&[len], &[2], rank).unwrap(), npy::read_list(world, &path).unwrap());
    });
}

/// NumPy reads a member that lies past 4 GiB, and Python checks every CRC.
const CHECK_ARCHIVE: &str = "
import sys, zipfile, numpy
assert numpy.load(sys.argv[1])['after'].tolist() == [0, 1]
archive = zipfile.ZipFile(sys.argv[1])
assert archive.getinfo('grid.npy').file_size > 1 << 32 and archive.testzip() is None
";

#[test]
fn a_member_of_over_4_gib_and_those_that_follow_it() {
    let directory = Directory(scratch_dir().join("large"));
    fs::create_dir_all(&directory.0).unwrap();
    let path = directory.0.join("large.npz");
    Job::ranks(2).timeout_secs(900).run(|world| {
        let rank = world.rank();
        let columns = Block::split(&[ROWS, COLUMNS], &[1, 2], rank).unwrap();
        let mut out = npy::Writer::create(world, &path).unwrap();
        out.value("before", &1.5).unwrap();
        out.array("grid", &columns, &marked(&columns)).unwrap();
        out.list("after", &[rank]).unwrap();
        out.text("note", "past 4 GiB").unwrap();
        out.commit().unwrap();

        let mut saved = npy::Reader::open(world, &path).unwrap();
        assert_eq!(saved.text("note").unwrap(), "past 4 GiB");
        assert_eq!(saved.list::<i32>("after").unwrap(), [rank]);
        assert_eq!(saved.value::<f64>("before").unwrap(), 1.5);
        let rows = Block::split(&[ROWS, COLUMNS], &[2, 1], rank).unwrap();
        let mut data = vec![0; rows.len()];
        saved.array("grid", &rows, &mut data).unwrap();
        check(&rows, data);
    });
    let status = launcher::script("python").args(["-c", CHECK_ARCHIVE]).arg(&path).status();
    assert!(status.unwrap().success());
}
