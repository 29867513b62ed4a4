//! The PTX modules of `fixtures/declarations.txt`.

/// Each module's text, and whether `ptxas` takes it.
pub fn modules() -> Vec<(String, bool)> {
    let lines = include_str!("../fixtures/declarations.txt").lines().skip(2);
    let module = |line: &str| {
        let [verdict, version, body] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        let target = match version {
            "1.4" => "sm_13",
            "2.1" | "2.3" => "sm_20",
            _ if body.contains(".unified") || body.contains(".abi_") => "sm_90",
            _ => "sm_75",
        };
        let body = body.replace("\\n", "\n");
        let text = format!(".version {version}\n.target {target}\n{body}\n");
        (text, verdict == "takes")
    };
    lines.filter(|line| !line.is_empty()).map(module).collect()
}
