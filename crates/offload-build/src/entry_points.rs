//! Writes the C files that include the user's source and give each kernel its entry point.

use crate::interface::{Interface, Kernel, Param, Passing, Type};
use crate::memory::PER_ITEM_PREFIX;
use crate::signatures::VARIABLE_PREFIX;
use crate::source::Source;

/// The file that is compiled for the CPU.
pub(crate) fn for_host(source: &Source, interface: &Interface) -> String {
    let mut text = String::new();
    // Whatever the linker sees gets a name that no other kernel source has.
    for name in &interface.external_symbols {
        text += &rename(name, &source.symbol("helper", name));
    }
    for (index, variable) in interface.variables.iter().enumerate() {
        let name = &variable.name;
        text += &rename(
            &format!("{VARIABLE_PREFIX}{name}"),
            &source.symbol("variable", name),
        );
        text += &format!("enum {{ offload_index_{name} = {index} }};\n");
    }
    for name in &interface.per_item_names {
        text += &format!(
            "#define {PER_ITEM_PREFIX}{name} offload_items_{name}[offload_slot]\n\
             #define offload_declare_{name} offload_items_{name}[OFFLOAD_GROUP_ITEMS]\n"
        );
    }
    text += &include_and_assert_layouts(source, interface);
    for kernel in &interface.kernels {
        let arguments = list(kernel, |index, param| match param.passing {
            Passing::Value => format!("OFFLOAD_VALUE({}, {index})", c_name(&param.ty)),
            _ => format!("OFFLOAD_POINTER({index})"),
        });
        let symbol = source.symbol("kernel", &kernel.name);
        let ([x, y, z], name) = (kernel.group_size.unwrap_or_default(), &kernel.name);
        text += &format!("OFFLOAD_ENTRY({symbol}, {name}, {x}, {y}, {z}{arguments})\n");
    }
    text
}

/// The file that is compiled for each GPU.
pub(crate) fn for_gpus(source: &Source, interface: &Interface) -> String {
    let mut text = String::new();
    // So that no lookup of a global finds one of these.
    for name in &interface.external_symbols {
        text += &rename(name, &format!("offload_helper_{name}"));
    }
    text += &include_and_assert_layouts(source, interface);
    for kernel in &interface.kernels {
        let params = list(kernel, |index, param| match param.passing {
            Passing::Value => format!("{} offload_{index}", c_name(&param.ty)),
            Passing::ConstPointer => {
                format!("__gpu_global void *OFFLOAD_READ_ONLY offload_{index}")
            }
            Passing::MutablePointer => format!("__gpu_global void *offload_{index}"),
        });
        let arguments = list(kernel, |index, param| match param.passing {
            Passing::Value => format!("offload_{index}"),
            _ => format!("(void *)offload_{index}"),
        });
        let (entry, shared) = match kernel.uses_dynamic_shared {
            true => (
                "OFFLOAD_ENTRY_WITH_DYNAMIC_SHARED",
                "offload_aligned(offload_dynamic_shared)",
            ),
            false => ("OFFLOAD_ENTRY", "NULL"),
        };
        if let Some([x, y, z]) = kernel.group_size {
            text += &format!("OFFLOAD_ENTRY_ITEMS({}) ", x * y * z);
        }
        let name = &kernel.name;
        text +=
            &format!("{entry}({name}{params}) {{ offload_kernel_{name}({shared}{arguments}); }}\n");
    }
    text
}

/// The file that turns the CPU's object into a shared library for simulated drivers.
pub(crate) fn host_table(source: &Source, interface: &Interface) -> String {
    let mut declarations = String::new();
    let (mut kernels, mut stacks) = (String::new(), String::new());
    for kernel in &interface.kernels {
        let (name, count) = (&kernel.name, kernel.params.len());
        let symbol = source.symbol("kernel", name);
        let is_pointer = kernel.params.iter().map(|param| match param.passing {
            Passing::Value => "0, ",
            _ => "1, ",
        });
        let is_pointer: String = is_pointer.collect();
        declarations += &format!("offload_entry {symbol};\n");
        stacks += &format!(
            "{{{}, {}}}, ",
            kernel.fixed_stack_bytes, kernel.per_item_bytes
        );
        kernels += &format!(
            "    {{\"{name}\", {symbol}, {count}, (const uint8_t[]){{{is_pointer}0}}}},\n"
        );
    }
    let mut globals = String::new();
    for variable in &interface.variables {
        let (name, size) = (&variable.name, variable.ty.size());
        let symbol = source.symbol("variable", name);
        declarations += &format!("extern const char {symbol}[];\n");
        globals += &format!("    {{\"{name}\", {symbol}, {size}}},\n");
    }
    // Each array ends in a spare element, since C has no empty ones.
    format!(
        "#include <offload/host_table.h>\n{declarations}\
         const offload_host_stack offload_kernel_stacks[] = {{{stacks}}};\n\
         const offload_host_table offload_kernels = {{\n  {}, {},\n  \
         (const offload_host_kernel[]){{\n{kernels}    {{0}}}},\n  \
         (const offload_host_global[]){{\n{globals}    {{0}}}},\n}};\n",
        interface.kernels.len(),
        interface.variables.len(),
    )
}

/// The layouts came from the check build. These assertions hold every target to them.
fn include_and_assert_layouts(source: &Source, interface: &Interface) -> String {
    let mut text = format!("#include \"{}\"\n", source.path.display());
    let mut assert = |condition: String, what: &str| {
        text += &format!(
            "_Static_assert({condition}, \"`{what}` must have one natural layout on every device: \
             use fixed-size types and do not pack it\");\n"
        );
    };
    for layout in &interface.structs {
        let (ty, size, align) = (&layout.c_name, layout.size, layout.align);
        assert(
            format!("sizeof({ty}) == {size} && _Alignof({ty}) == {align}"),
            &layout.name,
        );
        for field in &layout.fields {
            let (name, offset, size) = (&field.name, field.offset, field.ty.size());
            assert(
                format!(
                    "offsetof({ty}, {name}) == {offset} && sizeof((({ty} *)0)->{name}) == {size}"
                ),
                &layout.name,
            );
        }
    }
    for variable in &interface.variables {
        let (name, size) = (&variable.name, variable.ty.size());
        assert(format!("sizeof({VARIABLE_PREFIX}{name}) == {size}"), name);
    }
    text
}

fn rename(name: &str, symbol: &str) -> String {
    format!("#pragma redefine_extname {name} {symbol}\n")
}

/// One item per parameter, each after a comma.
fn list(kernel: &Kernel, item: impl Fn(usize, &Param) -> String) -> String {
    let params = kernel.params.iter().enumerate();
    params
        .flat_map(|(index, param)| [", ".into(), item(index, param)])
        .collect()
}

fn c_name(ty: &Type) -> String {
    match ty {
        Type::Number(number) => number.c_name(),
        Type::Array(element, length) => format!("__typeof__({}[{length}])", c_name(element)),
        Type::Struct(layout) => layout.c_name.clone(),
    }
}
