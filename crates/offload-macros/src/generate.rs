//! Writes a kernel's type, its entry point, and its safe `load` and `launch`.
//!
//! All that lands in the user's module, which can reach its private fields and can have any name in
//! scope. So the fields' types name their kernel, and macros and methods are called by their full paths.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

use crate::signature::{Kernel, Parameter, Passing, hash};
use crate::tokens;

pub const INTERNAL: &str = "::offload::kernel::internal";
/// Where `#[kernel]` stands, or the macro that wrote it was called.
const PLACE: &str = "::core::file!(), ':', ::core::line!()";
/// x86-64-v3. `offload` looks for each of these before it calls the copy that has them.
const V3: &str = "avx2,bmi1,bmi2,f16c,fma,lzcnt,popcnt";

pub fn all(kernel: &Kernel) -> TokenStream {
    let Kernel {
        visibility,
        docs,
        generics,
        where_clause,
        name,
        ..
    } = kernel;
    let (type_name, names) = (camel_case(name), kernel.generic_names.join(","));
    let this = format!("{type_name}<{names}>");
    let types = String::from_iter(
        kernel
            .type_names
            .iter()
            .map(|name| format!("*const {name},")),
    );
    let docs = if docs.is_empty() {
        format!("#[doc = \"The kernel `{name}`.\"]")
    } else {
        docs.clone()
    };

    let mut items = tokens(&format!(
        "{docs} #[allow(dead_code)]
        {visibility} struct {type_name}<{generics}>(
            {INTERNAL}::Loaded<Self>,
            ::core::marker::PhantomData<fn({types})>,
        ) {where_clause};

        impl<{generics}> ::core::fmt::Debug for {this} {where_clause} {{
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{
                ::core::fmt::Debug::fmt(&self.0, f)
            }}
        }}"
    ));

    // The copy has closures of its own, which are compiled with its features too.
    let mut copy = tokens(&format!(
        "#[cfg_attr(target_arch = \"x86_64\", target_feature(enable = \"{V3}\"))]
        #[inline] #[allow(warnings, clippy::all)] fn __v3"
    ));
    copy.extend(kernel.definition.clone().into_iter().skip(2));
    let mut hidden = select(copy, TokenStream::new());
    hidden.extend(entry(kernel, &this));
    let (mut host, mut gpu) = (methods(kernel, &this), String::new());
    for arguments in &kernel.instances {
        let words = arguments.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words = [name.trim_start_matches("r#")]
            .into_iter()
            .chain(words.filter(|word| !word.is_empty()));
        let (instance, symbol) = (
            format!("{type_name}<{arguments}>"),
            Vec::from_iter(words).join("_"),
        );
        let key = format!("{symbol}-{:016x}", hash(kernel.hash, tokens(arguments)));
        let file = format!(
            "::core::env!(\"OUT_DIR\", \"call `offload_build::RustKernels` in build.rs\"),
            \"/offload-kernels/{key}\""
        );
        host += &format!(
            "unsafe impl ::offload::kernel::Instance for {instance} {{
                const NAME: &str = {symbol:?};
                const PLACE: &str = ::core::concat!({PLACE});
                const BUNDLE: &[u8] = ::core::include_bytes!(::core::concat!({file}, \".bundle\"));
                const NOTES: &str = ::core::include_str!(::core::concat!({file}, \".txt\"));
            }}

            impl {instance} {{
                /// The kernel's code for every device, as `Device::best_for` takes it.
                #[allow(dead_code)]
                {visibility} const IMAGE: ::offload::Image<'static> = {INTERNAL}::image::<Self>();
            }}"
        );
        gpu += &format!(
            "const _: () = {{
                #[unsafe(export_name = ::core::concat!(\"__offload_kernel_{key}@\", {PLACE}))]
                unsafe extern \"C\" fn entry(pointers: *const *const u8) {{
                    unsafe {{ {INTERNAL}::run::<{instance}>(pointers) }}
                }}
            }};"
        );
    }
    hidden.extend(select(tokens(&host), tokens(&gpu)));
    items.extend(tokens("const _: () ="));
    items.extend([braces(hidden)]);
    items.extend(tokens(";"));
    items
}

fn entry(kernel: &Kernel, this: &str) -> TokenStream {
    let Kernel {
        generics,
        where_clause,
        name,
        group,
        ..
    } = kernel;
    let (mut layouts, mut takes, mut arguments) = (String::new(), String::new(), String::new());
    for (index, Parameter { passing, ty, .. }) in kernel.parameters.iter().enumerate() {
        let (kind, borrow) = match passing {
            Passing::Value => ("Value", ""),
            Passing::Read => ("Buffer", "&"),
            Passing::Write => ("Buffer", "&mut "),
        };
        layouts += &format!(
            "(<{ty} as {INTERNAL}::{kind}>::LAYOUT, {}),",
            *passing == Passing::Write
        );
        takes += &format!("let mut __{index} = <{ty} as {INTERNAL}::{kind}>::take(__arguments);");
        arguments += &format!("{borrow}__{index},");
    }
    let names = kernel.generic_names.join(",");
    tokens(&format!(
        "unsafe impl<{generics}> {INTERNAL}::Entry for {this} {where_clause} {{
            type Group = {group};
            const LAYOUT: {INTERNAL}::Layout = {INTERNAL}::Layout::new::<{group}>(&[{layouts}]);

            #[inline(always)]
            #[allow(unused_mut)]
            unsafe fn run<const __IS_V3: bool>(
                __group: &mut {group},
                __arguments: &mut {INTERNAL}::Arguments,
            ) {{
                unsafe {{
                    {takes}
                    match __IS_V3 {{
                        true => {{ {INTERNAL}::select! {{ host {{ __v3::<{names}>(__group, {arguments}) }} gpu {{}} }} }}
                        false => {name}::<{names}>(__group, {arguments}),
                    }}
                }}
            }}
        }}"
    ))
}

fn methods(kernel: &Kernel, this: &str) -> String {
    let Kernel {
        visibility,
        generics,
        where_clause,
        name: function,
        ..
    } = kernel;
    let planner = format!("{INTERNAL}::Planner::<Self>");
    let (mut parameters, mut steps, mut buffers) = (String::new(), String::new(), String::new());
    for Parameter {
        name,
        passing,
        ty,
        has_extent,
        element,
    } in &kernel.parameters
    {
        let (kind, view, method) = match passing {
            Passing::Value => {
                parameters += &format!("{name}: {ty},");
                steps += &format!("{planner}::value::<{ty}>(&mut __plan, {name:?}, &{name})?;");
                continue;
            }
            Passing::Read => ("Source", "Source::view(&", "read"),
            Passing::Write => ("Target", "Target::view_mut(&mut ", "write"),
        };
        let buffer = format!("impl ::offload::{kind}<{element}>");
        let (argument, split) = match has_extent {
            true => (
                format!("({buffer}, impl ::core::convert::Into<::offload::kernel::Extent>)"),
                format!("({name}.0, ::core::convert::Into::into({name}.1))"),
            ),
            false => (buffer, format!("({name}, ())")),
        };
        parameters += &format!("{name}: {argument},");
        steps += &format!(
            "let (mut {name}, __shape) = {split};
            let {name} = {planner}::{method}::<{ty}>(&mut __plan, {name:?}, ::offload::{view}{name}), __shape)?;"
        );
        buffers += &format!("{name},");
    }
    // A function with `#[target_feature]` is not safe to call, and does not coerce to a safe pointer.
    let (names, holes) = (
        kernel.generic_names.join(","),
        ", _".repeat(kernel.parameters.len()),
    );
    format!(
        "#[allow(dead_code, unused_mut, clippy::too_many_arguments)]
        impl<{generics}> {this} {where_clause} {{
            fn __is_safe() {{
                let _: fn(_ {holes}) = {function}::<{names}>;
            }}

            /// Loads the kernel on `device`.
            ///
            /// # Errors
            ///
            /// As `Device::load`.
            {visibility} fn load(device: &::offload::Device) -> ::offload::Result<Self>
            where
                Self: ::offload::kernel::Instance,
            {{
                let __loaded = {INTERNAL}::Loaded::new(device)?;
                ::core::result::Result::Ok(Self(__loaded, ::core::marker::PhantomData))
            }}

            /// Queues the kernel on a `&Queue`, or records it in a `&mut Recording`.
            ///
            /// # Errors
            ///
            /// `InvalidInput` if the buffers give different numbers of groups, or as `Queue::launch`.
            /// A panic in the kernel is the error of a later wait.
            #[inline]
            {visibility} fn launch(
                &self,
                __on: impl ::offload::kernel::Submit,
                {parameters}
            ) -> ::offload::Result<()> {{
                let mut __plan = {planner}::new();
                {steps}
                let __buffers = || [{buffers} {INTERNAL}::spare(), {INTERNAL}::spare()];
                unsafe {{ {planner}::launch(&mut __plan, &self.0, __on, __buffers) }}
            }}
        }}"
    )
}

pub fn select(host: TokenStream, gpu: TokenStream) -> TokenStream {
    let both = tokens("host")
        .into_iter()
        .chain([braces(host)])
        .chain(tokens("gpu"))
        .chain([braces(gpu)]);
    tokens(&format!("{INTERNAL}::select!"))
        .into_iter()
        .chain([braces(both.collect())])
        .collect()
}

fn braces(inside: TokenStream) -> TokenTree {
    Group::new(Delimiter::Brace, inside).into()
}

fn camel_case(name: &str) -> String {
    let words = name.trim_start_matches("r#").split('_').map(str::chars);
    words
        .flat_map(|mut letters| {
            letters
                .next()
                .into_iter()
                .flat_map(char::to_uppercase)
                .chain(letters)
        })
        .collect()
}
