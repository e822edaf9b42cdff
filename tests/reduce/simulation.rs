//! The simulation example does not depend on the number of ranks.

#[test]
fn one_and_four_ranks_reach_the_same_state() {
    let [(alone, stayed), (together, moved)] = [1, 4].map(|ranks| {
        let stdout = launcher::run_example("simulation", ranks).stdout;
        let (report, migrations) = stdout.split_once("migrations: ").unwrap();
        (report.to_owned(), migrations.trim().parse::<usize>().unwrap())
    });
    assert!(alone.contains("final state: 400 particles, digest "), "{alone}");
    assert_eq!(alone, together);
    assert!(stayed == 0 && moved > 400, "{stayed} and {moved} migrations");
}
