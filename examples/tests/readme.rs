//! The README shows the quick start that CI builds and buys from.

#[test]
fn the_readme_has_the_quick_start_word_for_word() {
    let program = include_str!("../src/bin/quickstart.rs").lines().skip(2);
    let shown =
        include_str!("../../README.md").lines().skip_while(|line| *line != "```rust,no_run");
    let shown = shown.skip(1).take_while(|line| *line != "```");
    assert_eq!(shown.collect::<Vec<_>>(), program.collect::<Vec<_>>());
}
