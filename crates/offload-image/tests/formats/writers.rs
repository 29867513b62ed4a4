//! Which kernels are found to write their module's variables.

use offload_image::inspect;

use crate::fixture::{find, image, patched};

/// The writers' names, or `any`.
fn writers(bytes: &[u8]) -> String {
    let writers = inspect(bytes).unwrap().remove(0).global_writers;
    writers.map_or("any".into(), |names| names.join(" "))
}

/// Of a module with the variable `g`, then `declarations`, and the kernels `k` and `idle`.
fn ptx_writers(declarations: &str, body: &str) -> String {
    let text = format!(
        ".version 7.0\n.target sm_75\n.address_size 64\n.global .b8 g[8] = {{1, 2}};\n{declarations}
        .entry k(.param .u64 p) {{ .reg .b64 %a, %b, %c; ld.param.u64 %c, [p]; {body} ret; }}
        .entry idle() {{ ret; }}"
    );
    writers(text.as_bytes())
}

#[test]
fn ptx_that_only_reads_its_variables_has_no_writer() {
    let print =
        |name| format!("mov.u64 %a, {name}; st.param.b64 [param0], %a; call vprintf, (param0);");
    for (declarations, body) in [
        (
            "",
            "mov.u64 %a, g; add.s64 %b, %a, 4; ld.global.nc.u32 %r, [%b]; st.global.u32 [%c], %r;",
        ),
        (
            "",
            ".loc 1 2 3, function_name $L__s+4, inlined_at 1 5 6\nL: @!%p ld.global.v2.u32 {%r, %s}, [g];",
        ),
        (".global .b8 $str$12[2] = {97};", &print("$str$12")),
        (".global .b8 _$_str[2] = {97};", &print("_$_str")),
        (".func f() { ld.global.u8 %r, [g]; ret; }", "call f;"),
    ] {
        assert_eq!(ptx_writers(declarations, body), "", "{declarations} {body}");
    }
}

#[test]
fn a_ptx_kernel_that_stores_to_a_variable_is_its_only_writer() {
    for body in [
        "st.global.u32 [g+4], 1;",
        "mov.u64 %a, g; cvta.global.u64 %b, %a; @%p atom.add.u32 %r, [%b], 1;",
        "L: red.global.add.u32 [%b], 1; mov.u64 %a, g; selp.b64 %b, %c, %a, %p; bra L;",
        ".loc 1 2 3\n{ mov.u64 %a, g; mad.wide.u32 %b, %r, 4, %a; } st.v2.u8 [%b], {%r, %r};",
        ".global .u32 own; st.global.u32 [own], 1;",
    ] {
        assert_eq!(ptx_writers("", body), "k", "{body}");
    }
}

#[test]
fn any_ptx_kernel_may_write_a_variable_whose_address_gets_out() {
    for (declarations, body) in [
        ("", "mov.u64 %a, g; st.global.u64 [%c], %a;"),
        ("", "mov.u64 %a, g; atom.exch.b64 %b, [%c], %a;"),
        ("", "mov.u64 %a, g; mov.b64 {%r, %s}, %a;"),
        ("", "mov.u64 %a, g; novel.b64 [%a];"),
        ("", ".global .u64 own = g;"),
        (
            ".global .u8 $strange;",
            "mov.u64 %a, $strange; call f, (%a);",
        ),
        (".func f() { st.global.u8 [g], 1; ret; }", ""),
        (".const .u64 first = 0, table[2] = {0, generic(g)};", ""),
        (".extern .global .u32 theirs;", ""),
    ] {
        assert_eq!(
            ptx_writers(declarations, body),
            "any",
            "{declarations} {body}"
        );
    }
}

#[test]
fn machine_code_with_a_variable_may_write_it_anywhere() {
    for name in ["kernels-sm_80.cubin", "gfx90a-v4.hsaco"] {
        assert_eq!(writers(&image(name)), "any", "{name}");
    }
    assert_eq!(writers(&image("group.hsaco")), "");
    let cubin = image("kernels-sm_80.cubin");
    let renamed = (0..cubin.len()).filter(|at| cubin[*at..].starts_with(b"\0counter\0"));
    let renamed = renamed.fold(cubin.clone(), |cubin, at| {
        patched(cubin, at + 1, b"$str$12")
    });
    assert!(find(&renamed, b"$str$12") > 0);
    assert_eq!(writers(&renamed), "");
}

#[test]
fn hips_identifier_is_no_variable_but_a_private_one_is() {
    assert_eq!(writers(&image("hip-table.hsaco")), "");
    assert_eq!(writers(&image("hip-private.hsaco")), "any");
}

#[test]
fn spirv_is_followed_to_private_variables() {
    assert_eq!(writers(&image("private.spv")), "stores adds");
    assert_eq!(writers(&image("private-escape.spv")), "any");
    assert_eq!(writers(&image("group.spv")), "");
}
