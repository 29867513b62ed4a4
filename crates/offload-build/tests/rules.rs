//! The rules on where a kernel writes and what it calls, and the limits on its memory.

mod scratch;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use scratch::Scratch;

const PRELUDE: &str = "\
    _Pragma(\"GCC diagnostic ignored \\\"-Wunused-function\\\"\") \
    typedef struct { int *data; int n; } View; \
    typedef struct { int cells[2]; } Pair; \
    MODULE_VARIABLE(int, total); \
    static inline void set(int *to) { *to = 1; } \
    static inline void set_second(int *to) { set(to + 1); } \
    static inline void set_viewed(View view) { view.data[0] = 1; } \
    static inline void point(int **pointer, int *to) { *pointer = to; } \
    static inline int *row(int *rows, int i) { return &rows[4 * i]; } \
    static inline void count(int *to) { ATOMIC_ADD(to, 1); } \
    static inline void tally(void) { MODULE(total)++; }";

/// All on line 2, to which an error has to point.
fn kernel(helpers: &str, body: &str) -> Scratch {
    Scratch::new(&format!(
        "{PRELUDE} {helpers} KERNEL(k, int *p, int n, Pair pair) {{ {body} }}"
    ))
}

#[track_caller]
fn assert_refused(helpers: &str, body: &str, reasons: &[&str]) {
    let result = kernel(helpers, body).build_without_clang().compile();
    let error = result.expect_err(body).to_string();
    for reason in reasons.iter().chain(&["'ü'", "kernel.c:2:"]) {
        assert!(error.contains(reason), "{body}\n{error}");
    }
}

#[test]
fn writing_to_memory_between_blocks() {
    for (body, target) in [
        ("p[n] = 1;", "buffer `p` outside"),
        ("int *q = n ? p + n : NULL; (*q)++;", "buffer `p`"),
        ("((Pair *)((uintptr_t)p + 8))->cells[1] += 1;", "buffer `p`"),
        ("count(p);", "buffer `p` through `count`"),
        ("set_second(p);", "buffer `p` through `set_second`"),
        ("set_viewed((View){.data = p, .n = n});", "buffer `p`"),
        ("int *q; point(&q, p); *row(q, n) = 1;", "buffer `p`"),
        ("__builtin_add_overflow(n, 1, p);", "buffer `p`"),
        ("__builtin_memset(p, 0, 8);", "buffer `p`"),
        ("SHARED(int, s[2][2]); s[0][1] = 0;", "shared variable `s`"),
        ("DYNAMIC_SHARED(int, s); set(s);", "dynamic shared memory"),
        ("tally();", "module variable `total` through `tally`"),
    ] {
        assert_refused("", body, &[target, "ONE_ITEM"]);
    }
}

#[test]
fn writing_to_an_outer_variable_in_a_block() {
    for (body, target) in [
        (
            "int mine; EACH_ITEM (i) { mine = p[i.x]; }",
            "variable `mine`",
        ),
        (
            "int j; EACH_ITEM_NO_BARRIER (i) for (j = 0; j < n; j++) p[j] = 0;",
            "variable `j`",
        ),
        ("int a[2]; ONE_ITEM { a[n] = 1; }", "variable `a`"),
        (
            "int a, *q = &a; ONE_ITEM { set(q); }",
            "variable `a` through `set`",
        ),
        (
            "int a = 0; EACH_ITEM (i) { GROUP_ATOMIC_ADD(&a, 1); }",
            "variable `a`",
        ),
        ("EACH_ITEM (i) { p += i.x; }", "parameter `p`"),
        ("ONE_ITEM { while (n--) {} }", "parameter `n`"),
        ("ONE_ITEM { pair.cells[0] = 1; }", "parameter `pair`"),
    ] {
        assert_refused("", body, &[target, "PER_ITEM"]);
    }
}

#[test]
fn calls_that_a_gpu_cannot_make() {
    for (helpers, body, reason) in [
        (
            "int f(int x) { return x ? x * f(x - 1) : 1; }",
            "f(n);",
            "`f` is recursive",
        ),
        (
            "int g(int); int f(int x) { return g(x); } int g(int x) { return x ? f(x - 1) : 0; }",
            "ONE_ITEM { *p = f(n); }",
            "`f` is recursive",
        ),
        (
            "void f(void (*g)(int *), int *p) { g(p); }",
            "ONE_ITEM { f(set, p); }",
            "function pointer",
        ),
        ("", "ONE_ITEM { (n ? set : count)(p); }", "function pointer"),
        (
            "int rand(void);",
            "ONE_ITEM { *p = rand(); }",
            "`rand` is not defined",
        ),
        (
            "",
            "ONE_ITEM { *p = tgammaf(n); }",
            "`tgammaf` is not defined",
        ),
        ("", "ONE_ITEM { set(__builtin_alloca(n)); }", "alloca"),
    ] {
        assert_refused(helpers, body, &[reason]);
    }
}

#[test]
fn variable_length_arrays() {
    for (helpers, body) in [
        ("", "ONE_ITEM { int a[n]; set(a); }"),
        ("", "SHARED(int, a[GROUP.size.x]);"),
        ("", "PER_ITEM(int, a[2][n]);"),
        ("static void f(int n) { int a[n]; set(a); }", "f(n);"),
    ] {
        assert_refused(helpers, body, &["no variable-length arrays"]);
    }
}

/// Returns the warnings that cargo would show. It takes another process to read them.
fn warnings_of(source: &Path) -> String {
    let child = Command::new(env::current_exe().unwrap())
        .args([
            "lawful_kernels_build_and_are_read_in_full",
            "--exact",
            "--nocapture",
        ])
        .env("LAWFUL_SOURCE", source)
        .output()
        .unwrap();
    assert!(child.status.success(), "{child:?}");
    String::from_utf8(child.stderr).unwrap()
}

#[test]
fn lawful_kernels_build_and_are_read_in_full() {
    if let Some(source) = env::var_os("LAWFUL_SOURCE") {
        let scratch = Scratch::new(&fs::read_to_string(source).unwrap());
        scratch.build_without_clang().compile().unwrap();
        return;
    }
    const UNREAD: &str = "are not checked";
    let lawful = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs/lawful.c");
    let warnings = warnings_of(&lawful);
    assert!(!warnings.contains(UNREAD), "{warnings}");

    let deep = kernel(
        "",
        &format!(
            "ONE_ITEM {{ *p = {}n{}; }}",
            "(".repeat(200),
            ")".repeat(200)
        ),
    );
    let warnings = warnings_of(&deep.path("kernel.c"));
    assert!(warnings.contains(UNREAD), "{warnings}");
}

#[test]
fn the_manuals_kernels_build() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/kernels.md");
    let manual = fs::read_to_string(manual).unwrap();
    let listings: Vec<_> = manual
        .split("```")
        .filter_map(|part| part.strip_prefix("c\n"))
        .collect();
    assert!(listings.len() >= 2);
    Scratch::new(&listings.concat())
        .build_without_clang()
        .compile()
        .unwrap();
}

/// To follow each call anew would take 2^40 steps.
#[test]
fn helpers_that_each_call_the_next_twice_are_followed() {
    let level = |i| format!("static void f{}(int *a) {{ f{i}(a); f{i}(a + 1); }}", i + 1);
    let helpers = format!(
        "static void f0(int *a) {{ *a = 0; }} {}",
        (0..40).map(level).collect::<String>()
    );
    assert_refused(&helpers, "f40(p);", &["buffer `p` through `f40`"]);
}

#[test]
fn more_memory_than_some_gpu_has() {
    for (body, reason) in [
        (
            "SHARED(float, t[15000]);",
            "60000 bytes of SHARED, and the limit is 49152",
        ),
        (
            "SHARED(char, a); SHARED(double, b[6143]); SHARED(char, c);",
            "49153 bytes of SHARED",
        ),
        ("PER_ITEM(Pair, a[70000]);", "and the limit is 524288"),
        (
            "ONE_ITEM { int a[1 << 20]; set(a); }",
            "and the limit is 524288",
        ),
    ] {
        assert_refused("", body, &[reason]);
    }
    for (fields, reason) in [
        (
            "int a[511];",
            "2052 bytes of parameters, and the limit is 2048",
        ),
        ("char a[895];", "4 bytes or more, and the limit is 3584"),
    ] {
        let helpers = format!("struct s {{ {fields} }}; KERNEL(big, struct s a, int *p) {{}}");
        assert_refused(&helpers, "", &[reason]);
    }
}

#[test]
#[ignore = "needs clang 22"]
fn the_rules_are_the_same_with_clang_as_the_host_compiler() {
    let others = Command::new(env::current_exe().unwrap())
        .env("CC", "clang-22")
        .output()
        .unwrap();
    assert!(
        others.status.success(),
        "{}",
        String::from_utf8_lossy(&others.stdout)
    );
}
