//! What the build refuses, with only a C compiler.

mod scratch;

use scratch::Scratch;

/// `text` must be one line, which the error has to point to.
#[track_caller]
fn assert_refused(text: &str, reason: &str) {
    let result = Scratch::new(text).build_without_clang().compile();
    let error = result.expect_err(text).to_string();
    assert!(error.contains(reason), "{text}\n{error}");
    assert!(error.contains("kernel.c:2"), "{text}\n{error}");
}

#[track_caller]
fn assert_body_refused(body: &str, reason: &str) {
    assert_refused(&format!("KERNEL(k, int *p) {{ {body} }}"), reason);
}

#[test]
fn jumping_out_of_a_block_or_into_it() {
    for block in [
        "EACH_ITEM (item)",
        "EACH_ITEM_NO_BARRIER (item)",
        "ONE_ITEM",
    ] {
        for body in [
            format!("{block} {{ if (*p) return; }}"),
            format!("for (;;) {block} {{ if (*p) break; }}"),
            format!("{block} {{ if (*p) goto out; }} out:;"),
            format!("goto in; {block} {{ in: *p = 1; }}"),
        ] {
            assert_body_refused(&body, "Use `continue`");
        }
    }
}

#[test]
fn a_block_that_only_some_items_could_reach() {
    let nested = "inside another block";
    assert_body_refused("EACH_ITEM (a) { EACH_ITEM (b) {} }", nested);
    assert_body_refused("EACH_ITEM (a) { ONE_ITEM {} }", nested);
    assert_body_refused("ONE_ITEM { EACH_ITEM (a) {} }", nested);
    assert_refused("void f(void) { EACH_ITEM (a) {} }", "not in a helper");
}

#[test]
fn group_declarations_in_a_block_or_outside_a_kernel() {
    for declaration in [
        "SHARED(int, a);",
        "DYNAMIC_SHARED(int, a);",
        "PER_ITEM(int, a);",
        "REQUIRE_GROUP_SIZE(1);",
    ] {
        let reason = "belongs in a kernel, outside its blocks";
        assert_body_refused(&format!("ONE_ITEM {{ {declaration} }}"), reason);
        assert_refused(&format!("void f(void) {{ {declaration} }}"), reason);
        assert_refused(declaration, reason);
    }
}

#[test]
fn item_operations_outside_a_block() {
    assert_body_refused("ATOMIC_ADD(p, 1);", "belongs inside a block");
    assert_body_refused("GROUP_ATOMIC_OR(p, 1);", "belongs inside a block");
    assert_body_refused("PER_ITEM(int, a); OWN(a) = 1;", "belongs inside a block");
}

#[test]
fn a_reduction_that_only_some_items_could_reach_or_that_has_no_one_answer() {
    let outside = "a reduction belongs in a kernel, outside its blocks";
    for reduce in ["GROUP_REDUCE_ADD", "SUBGROUP_REDUCE_MAX"] {
        for (body, reason) in [
            ("PER_ITEM(int, a); EACH_ITEM (item) { REDUCE(a); }", outside),
            ("PER_ITEM(int, a[2]); int i = 0; REDUCE(a[i++]);", "`i`"),
            ("PER_ITEM(short, a); REDUCE(a);", "short"),
            ("int a = 0; REDUCE(a);", "undeclared"),
        ] {
            assert_body_refused(&body.replace("REDUCE", reduce), reason);
        }
    }
}

#[test]
fn group_reductions_count_once_towards_the_limit_of_shared_memory() {
    let kernel = |bytes: usize| {
        format!(
            "KERNEL(k, int *p) {{ SHARED(char, s[{bytes}]); PER_ITEM(int, a); \
             int n = GROUP_REDUCE_ADD(a) + GROUP_REDUCE_MIN(a); ONE_ITEM {{ *p = s[n]; }} }}"
        )
    };
    let fits = Scratch::new(&kernel(49152 - 256));
    fits.build_without_clang().compile().unwrap();
    assert_refused(&kernel(49152 - 248), "49160 bytes of SHARED");
}

#[test]
fn a_group_size_that_not_every_device_has() {
    for size in ["0", "-1", "8, 0", "1025", "32, 33", "1, 1, 65"] {
        assert_body_refused(&format!("REQUIRE_GROUP_SIZE({size});"), "1 to 1024 items");
    }
    assert_body_refused("REQUIRE_GROUP_SIZE(2, 2, 2, 2);", "three dimensions");
    assert_body_refused("REQUIRE_GROUP_SIZE(*p);", "constant");
    let twice = "REQUIRE_GROUP_SIZE(2); if (*p) { REQUIRE_GROUP_SIZE(4); ONE_ITEM {} }";
    assert_body_refused(twice, "more than one REQUIRE_GROUP_SIZE");
}

#[test]
fn what_would_behave_differently_on_the_cpu() {
    assert_body_refused("SHARED(int, a) = 0;", "error");
    assert_body_refused("PER_ITEM(int, a) = 0;", "error");
    assert_body_refused("PER_ITEM(int, a); ONE_ITEM { a = 1; }", "undeclared");
    assert_body_refused("EACH_ITEM (item) { item.x = 0; }", "error");
    assert_body_refused(
        "DYNAMIC_SHARED(int, a); DYNAMIC_SHARED(int, b);",
        "only one DYNAMIC_SHARED",
    );
    assert_refused(
        "MODULE_VARIABLE(int, a); KERNEL(k) { ONE_ITEM { a++; } }",
        "undeclared",
    );
}

#[test]
fn calling_an_undeclared_function() {
    assert_body_refused("ONE_ITEM { *p = sine(1); }", "sine");
}

#[test]
fn mutable_statics() {
    let reason = "`a` is a static variable";
    assert_body_refused("static int a; ONE_ITEM { *p = a++; }", reason);
    for definition in ["int a;", "static int a = 1;", "extern int a; int a = 1;"] {
        assert_refused(
            &format!("{definition} KERNEL(k) {{ ONE_ITEM {{ a++; }} }}"),
            reason,
        );
    }
}

#[test]
fn atomics_on_other_types() {
    assert_refused(
        "KERNEL(k, short *p) { ONE_ITEM { ATOMIC_ADD(p, 1); } }",
        "error",
    );
    assert_refused(
        "KERNEL(k, float *p) { ONE_ITEM { ATOMIC_XOR(p, 1); } }",
        "error",
    );
}

#[test]
fn parameters_that_are_not_plain_data() {
    for (types, param, reason) in [
        ("", "bool a", "it is a `bool`"),
        ("", "float **a", "it points to a type that is a pointer"),
        ("", "long double a", "it is a `long double`"),
        ("", "float _Complex a", "it is a `complex"),
        (
            "",
            "void (*a)(void)",
            "it points to a type that is a function",
        ),
        (
            "struct s;",
            "struct s *a",
            "it points to a type that is a struct that is empty or not",
        ),
        (
            "typedef float v __attribute__((vector_size(16)));",
            "v a",
            "it is a vector",
        ),
        ("union u { int i; float f; };", "union u a", "it is a union"),
        (
            "struct s { union { int i; }; };",
            "struct s a",
            "it has a union",
        ),
        (
            "struct s { int i : 3; };",
            "struct s a",
            "it has a bit-field",
        ),
        (
            "struct s { int *p; };",
            "struct s a",
            "it has a field `p` that is a pointer",
        ),
        (
            "struct s { int n, i[]; };",
            "struct s a",
            "it has a field `i` that is an array without",
        ),
        (
            "struct s { _Alignas(32) int i; };",
            "struct s a",
            "it is aligned to more than 16",
        ),
        (
            "struct s { char c; int i; } __attribute__((packed));",
            "struct s a",
            "it is a packed",
        ),
    ] {
        assert_refused(
            &format!("{types} KERNEL(k, int first, {param}) {{}}"),
            &format!("parameter `a` of kernel `k` is not supported: {reason}"),
        );
    }
}

#[test]
fn too_many_parameters() {
    let params = |count| {
        (0..count)
            .map(|i| format!(", int p{i}"))
            .collect::<String>()
    };
    assert_refused(&format!("KERNEL(k{}) {{}}", params(25)), "at most 24");
    assert_refused("KERNEL(k, int a, ...) {}", "a fixed list");
    let longest = Scratch::new(&format!("KERNEL(k{}) {{}}", params(24)));
    longest.build_without_clang().compile().unwrap();
}

#[test]
fn a_module_variable_that_is_not_plain_data() {
    assert_refused(
        "MODULE_VARIABLE(int *, a); KERNEL(k) {}",
        "module variable `a` is not supported: it is a pointer",
    );
}

#[test]
fn names_that_would_collide() {
    for (text, reason) in [
        ("KERNEL(image) {}", "both be `IMAGE`"),
        ("KERNEL(go) {} KERNEL(Go) {}", "both be `GO`"),
        ("MODULE_VARIABLE(int, k); KERNEL(k) {}", "both be `k`"),
        ("KERNEL(function_name) {}", "reserves the name"),
        (
            "MODULE_VARIABLE(int, WARP_SZ); KERNEL(k) {}",
            "reserves the name",
        ),
        ("KERNEL(größe) {}", "Use ASCII"),
        (
            "struct s { int i; }; typedef struct { int j; } s; KERNEL(k, struct s a, s b) {}",
            "both be `s`",
        ),
    ] {
        let error = Scratch::new(text)
            .build_without_clang()
            .compile()
            .unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}
