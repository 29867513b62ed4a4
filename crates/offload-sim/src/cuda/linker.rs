//! The linker.
//!
//! Nothing is compiled, so the "cubin" that comes out is the inputs' PTX, joined. A lone cubin or
//! fatbin comes out unchanged.

use std::collections::BTreeSet;
use std::ffi::{c_char, c_uint, c_void};

use cuda_sys::{CUjit_option, CUjitInputType as InputType, CUresult};
use offload_image::Format;

use super::context;
use super::entry::{Failure, INVALID_VALUE, Out, Result, not_null, require};
use super::module::{build, write_log};
use super::symbols::c_text;
use crate::engine::kernels::array;
use crate::engine::{Handle, Object, State};
use crate::kind;

const NOT_SUPPORTED: Failure = Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED);
/// The device functions that the driver itself supplies.
const BUILT_IN: [&str; 4] = ["__assertfail", "free", "malloc", "vprintf"];

exports! {
    6050 fn cuLinkCreate_v2(count: c_uint, options: *const CUjit_option, values: *mut *mut c_void, out: Out<Handle>) = |call| {
        let context = context::current(call)?;
        out.check()?;
        require(count == 0 || !(options.is_null() || values.is_null()))?;
        // SAFETY: the API takes `count` options with their values.
        let (options, given) = unsafe { (array(options, count as usize), array(values.cast::<usize>(), count as usize)) };
        let linker = Linker {
            context: context.handle,
            options: options.to_vec(),
            values: values as usize,
            given: given.to_vec(),
            ..Linker::default()
        };
        out.set(call.create(Object::new(kind::LINKER, linker).on(context.device).child_of(context.handle)))
    };
    6050 fn cuLinkAddData_v2(
        linker: Handle, of_type: InputType, data: *const u8, len: usize, name: *const c_char,
        _count: c_uint, _options: *const CUjit_option, _values: *mut *mut c_void,
    ) [not_null(linker)] = |call| {
        resolve(call, linker)?;
        require(!data.is_null() && len > 0)?;
        // SAFETY: the API takes `len` bytes, and a name that is null or a C string.
        let (data, name) = unsafe { (array(data, len), c_text(name).unwrap_or("an input")) };
        add(call, linker, of_type, data, name)
    };
    5050 fn cuLinkComplete(linker: Handle, image: Out<*const c_void>, len: Out<usize>) [not_null(linker)] = |call| {
        let linker = resolve(call, linker)?;
        image.check()?;
        require(!linker.inputs.is_empty())?;
        linker.output = linker.link().map_err(|(failure, why)| linker.fail(failure, &why))?;
        len.set_if_wanted(linker.output.len());
        image.set(linker.output.as_ptr().cast())
    };
    5050 fn cuLinkDestroy(linker: Handle) [not_null(linker)] = |call| {
        call.object_to_destroy::<Linker>(linker)?;
        // Whoever kept the pointer from `cuLinkComplete` must not find the image still there.
        resolve(call, linker)?.output.fill(0);
        call.destroy(linker);
        Ok(())
    }, else |state| state.destructor_failed(linker);
}

#[derive(Default)]
struct Linker {
    context: Handle,
    options: Vec<CUjit_option>,
    /// The address of the application's array of option values, which must outlive the linker.
    values: usize,
    /// What that array held at the start, before the logs' lengths replaced their sizes.
    given: Vec<usize>,
    info: String,
    errors: String,
    inputs: Vec<Input>,
    output: Vec<u8>,
}

struct Input {
    name: String,
    format: Format,
    bytes: Vec<u8>,
    /// Its kernels and variables.
    symbols: Vec<String>,
}

fn resolve(state: &mut State, linker: Handle) -> Result<&mut Linker> {
    let context = context::current(state)?;
    let owner = state.object::<Linker>(linker)?.context;
    context.must_be(state, Some(owner), "linker")?;
    Ok(state.object(linker)?)
}

fn add(state: &mut State, linker: Handle, of_type: InputType, data: &[u8], name: &str) -> Result {
    let format = match of_type {
        InputType::CU_JIT_INPUT_PTX => require(data.ends_with(&[0])).map(|()| Format::Ptx)?,
        InputType::CU_JIT_INPUT_CUBIN => Format::Cubin,
        InputType::CU_JIT_INPUT_FATBINARY => Format::Fatbin,
        InputType::CU_JIT_INPUT_OBJECT | InputType::CU_JIT_INPUT_LIBRARY => {
            let why = format!("the simulator cannot read the host object or library '{name}'");
            return Err(resolve(state, linker)?.fail(NOT_SUPPORTED, &why));
        }
        _ => return Err(INVALID_VALUE),
    };
    let mut log = String::new();
    let built = build(state, data, &mut log);
    let linker = resolve(state, linker)?;
    let description = built
        .map_err(|failure| linker.fail(failure, &log))?
        .description;
    if description.format != format {
        let why = format!("'{name}' is not {format}");
        return Err(linker.fail(Failure(CUresult::CUDA_ERROR_INVALID_IMAGE), &why));
    }
    linker.info += &log;
    linker.write_logs();
    let kernels = description.kernels.into_iter().map(|it| it.name);
    let globals = description.globals.into_iter().map(|it| it.name);
    linker.inputs.push(Input {
        name: name.into(),
        format,
        bytes: data.to_vec(),
        symbols: kernels.chain(globals).collect(),
    });
    Ok(())
}

impl Linker {
    fn fail(&mut self, failure: Failure, why: &str) -> Failure {
        self.errors += why;
        self.write_logs();
        failure
    }

    fn write_logs(&self) {
        let values = self.values as *mut *mut c_void;
        let logs = [
            (CUjit_option::CU_JIT_INFO_LOG_BUFFER, &self.info),
            (CUjit_option::CU_JIT_ERROR_LOG_BUFFER, &self.errors),
        ];
        for (buffer, text) in logs {
            let is_size = |option: &CUjit_option| option.0 == buffer.0 + 1;
            if let Some(size) = self.options.iter().position(is_size) {
                // SAFETY: with an output option, the API takes values that outlive the linker.
                unsafe {
                    values.add(size).write(self.given[size] as *mut c_void);
                    write_log(&self.options, values, buffer, text);
                }
            }
        }
    }

    fn link(&self) -> std::result::Result<Vec<u8>, (Failure, String)> {
        if self.inputs.iter().any(|input| input.format != Format::Ptx) {
            let why = "the simulator cannot link machine code with other inputs";
            return match &self.inputs[..] {
                [only] => Ok(only.bytes.clone()),
                _ => Err((NOT_SUPPORTED, why.into())),
            };
        }
        // The header gives a failed link no code of its own.
        let error = |why: String| (Failure(CUresult::CUDA_ERROR_UNKNOWN), why);
        let texts = Vec::from_iter(self.inputs.iter().map(|input| {
            let text = &input.bytes[..input.bytes.len() - 1];
            String::from_utf8_lossy(text)
        }));
        let mut defined = BTreeSet::new();
        for (input, text) in self.inputs.iter().zip(&texts) {
            let own = input.symbols.iter().map(String::as_str);
            let own: BTreeSet<_> = own.chain(functions(text, ".visible")).collect();
            // A variable that is not `.visible` is private to its input.
            let is_visible = |name: &&str| declares(text, ".visible", name);
            for name in own.into_iter().filter(is_visible) {
                if !defined.insert(name) {
                    let input = &input.name;
                    return Err(error(format!("'{input}' defines '{name}' again")));
                }
            }
        }
        defined.extend(texts.iter().flat_map(|text| functions(text, ".weak")));
        defined.extend(BUILT_IN);
        for (input, text) in self.inputs.iter().zip(&texts) {
            if let Some(name) = functions(text, ".extern").find(|name| !defined.contains(name)) {
                let input = &input.name;
                return Err(error(format!("'{input}' refers to the undefined '{name}'")));
            }
        }
        let later = texts[1..].iter().flat_map(|text| text.lines());
        let later = later.filter(|line| !line.trim_start().starts_with(".version"));
        let lines: Vec<_> = texts[0].lines().chain(later).chain(["\0"]).collect();
        Ok(lines.join("\n").into_bytes())
    }
}

/// What follows `linkage` on each line that starts with it.
fn declarations<'a>(ptx: &'a str, linkage: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = ptx.lines().map(str::trim_start);
    lines.filter_map(move |line| line.strip_prefix(linkage))
}

fn words(declaration: &str) -> impl Iterator<Item = &str> {
    let words = declaration.split(|it: char| it.is_whitespace() || "([;=".contains(it));
    words.filter(|word| !word.is_empty())
}

fn declares(ptx: &str, linkage: &str, name: &str) -> bool {
    declarations(ptx, linkage)
        .flat_map(words)
        .any(|it| it == name)
}

/// The device functions of that linkage, which compilers write as `LINKAGE .func (RESULT) NAME`.
fn functions<'a>(ptx: &'a str, linkage: &'a str) -> impl Iterator<Item = &'a str> {
    declarations(ptx, linkage).filter_map(|declaration| {
        let rest = declaration.trim_start().strip_prefix(".func")?.trim_start();
        let rest = match rest.strip_prefix('(') {
            Some(result) => result.split_once(')')?.1,
            None => rest,
        };
        words(rest).next()
    })
}
