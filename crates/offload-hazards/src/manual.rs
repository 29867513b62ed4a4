//! The manual names the tests behind each guarantee, and they exist.

use std::fs;
use std::path::Path;

const GUARANTEES: &str = include_str!("../../../docs/guarantees.md");

fn append_sources(folder: &Path, text: &mut String) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            append_sources(&path, text);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            *text += &fs::read_to_string(path).unwrap();
        }
    }
}

#[test]
fn each_test_that_the_guarantees_name_exists() {
    let mut sources = String::new();
    append_sources(
        Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap(),
        &mut sources,
    );
    let rows = GUARANTEES
        .lines()
        .filter(|line| line.matches('|').count() == 5);
    let last_cells = rows.filter_map(|row| row.rsplit('|').nth(1));
    let tests = Vec::from_iter(last_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    assert!(tests.len() > 40, "the tables have changed their shape");
    for test in tests {
        assert!(
            sources.contains(&format!("fn {test}(")),
            "there is no test `{test}`"
        );
    }
}
