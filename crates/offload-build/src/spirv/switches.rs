//! Turns each `switch` into a chain of branches, one for each block that it leads to.
//!
//! Intel's compiler 22.43 dies on an `OpSwitch` that has several cases for one block.

use std::collections::{HashMap, HashSet};

use super::instruction::{Instruction, inside, words};

pub(super) fn lower(ir: &str) -> String {
    ir.split_inclusive("\n}\n").map(lower_function).collect()
}

/// `text` ends with one function.
fn lower_function(text: &str) -> String {
    let mut output = Vec::new();
    // For a switch's block and one of its targets, the block that now branches there.
    let mut moved = HashMap::new();
    let (mut lines, mut block) = (text.lines(), String::new());
    while let Some(line) = lines.next() {
        enter_block(line, &mut block);
        let Some(["switch", ty, selector, "label", default, "["]) = Instruction::parse(line)
            .as_ref()
            .map(|it| &it.words[..])
            .and_then(|it| <[&str; 6]>::try_from(it).ok())
        else {
            output.push(line.to_owned());
            continue;
        };
        let cases = lines.by_ref().take_while(|line| !line.starts_with("  ]"));
        let mut cases: Vec<_> = (cases.map(words))
            .filter_map(|case| Some((*case.get(3)?, *case.get(1)?)))
            .filter(|&(target, _)| target != default)
            .collect();
        cases.sort_by_key(|&(target, _)| target);

        let mut current = block.clone();
        for (index, cases) in cases.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let (label, target) = (format!("case.{}.{index}", &block[1..]), cases[0].0);
            let mut any = "false".to_owned();
            for (i, (_, value)) in cases.iter().enumerate() {
                output.push(format!(
                    "  %{label}.is.{i} = icmp eq {ty} {selector}, {value}"
                ));
                output.push(format!("  %{label}.any.{i} = or i1 {any}, %{label}.is.{i}"));
                any = format!("%{label}.any.{i}");
            }
            output.push(format!("  br i1 {any}, label {target}, label %{label}"));
            output.push(format!("{label}:"));
            moved.insert((block.clone(), target), current);
            current = format!("%{label}");
        }
        output.push(format!("  br label {default}"));
        moved.insert((block.clone(), default), current);
    }

    for line in &mut output {
        enter_block(line, &mut block);
        let Some(phi) = Instruction::parse(line).filter(|it| it.words.first() == Some(&"phi"))
        else {
            continue;
        };
        let mut seen = HashSet::new();
        let mut text = format!("  {} =", phi.result);
        for word in phi.words {
            match inside(word)[..] {
                [ref value @ .., from] if word.starts_with("[ ") => {
                    // A switch has an entry for each case, and a branch must have one in all.
                    let new = moved.get(&(from.to_owned(), block.as_str()));
                    let separator = if seen.is_empty() { "" } else { "," };
                    if seen.insert(from) || new.is_none() {
                        let (value, from) = (value.join(" "), new.map_or(from, String::as_str));
                        text += &format!("{separator} [ {value}, {from} ]");
                    }
                }
                _ => text += &format!(" {word}"),
            }
        }
        *line = text;
    }
    output.join("\n") + "\n"
}

/// Updates the name of the current block, if `line` starts one.
fn enter_block(line: &str, block: &mut String) {
    if line.starts_with("define ") {
        // The first block has the number after those of the parameters.
        let names = line.split('%').skip(1);
        let numbers = names.filter(|name| name.starts_with(|letter: char| letter.is_ascii_digit()));
        *block = format!("%{}", numbers.count());
    } else if let Some(label) = line
        .split(' ')
        .next()
        .and_then(|word| word.strip_suffix(':'))
    {
        *block = format!("%{label}");
    }
}
