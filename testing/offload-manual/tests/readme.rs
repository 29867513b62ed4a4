//! The README's program is `examples/rust-kernel`, which the vendor tier runs.

#[test]
fn the_readme_shows_the_example_whole() {
    let readme = include_str!("../../../README.md");
    for file in [
        include_str!("../../../examples/rust-kernel/build.rs"),
        include_str!("../../../examples/rust-kernel/src/kernels.rs"),
        include_str!("../../../examples/rust-kernel/src/main.rs"),
    ] {
        assert!(readme.contains(&format!("\n{file}```")), "{file}");
    }
}
