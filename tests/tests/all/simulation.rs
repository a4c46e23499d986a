use fonds_tests::simulation::world::Sabotage;
use fonds_tests::simulation::{run, run_many};

#[test]
fn the_index_is_the_models_under_every_fault() {
    let total = run_many(0..300).unwrap();
    assert_eq!(total.faults.len(), 23, "a kind of fault never struck: {:?}", total.faults);
}

#[test]
fn a_seed_gives_the_same_run_again() {
    for seed in 0..10 {
        assert_eq!(run(seed, None).unwrap(), run(seed, None).unwrap(), "seed {seed}");
    }
}

#[test]
fn it_fails_without_what_the_promise_rests_on() {
    for sabotage in [Sabotage::NoOutbox, Sabotage::NoExternalVersion, Sabotage::NoWaitForDurability] {
        let failure = (0..100).find_map(|seed| {
            run(seed, Some(sabotage)).err().filter(|error| format!("{error:#}").contains("the model"))
        });
        assert!(failure.is_some(), "{sabotage:?} went unnoticed");
    }
}

#[test]
fn it_notices_a_takedown_that_is_undone_for_a_moment() {
    let undone = |seed| {
        run(seed, Some(Sabotage::NoExternalVersion)).is_err_and(|error| format!("{error:#}").contains("taken down"))
    };
    assert!((0..400).any(undone));
}
