//! Reads the declarations of a PTX module. Instructions are left to the driver's compiler, which
//! reports its own errors well.

use std::collections::HashSet;

use super::Image;
use super::arch::Arch;
use super::ptx_text;
use super::ptx_tokens::Tokens;
use super::ptx_writes::{is_compilers_constant, read_body};
use crate::error::{Result, ensure, quote};
use crate::pointer_flow::Writers;
use crate::{Description, Format, Global, Kernel, Param, ParamKind};

/// The newest version whose directives and types are all known here. In a later one, those that are
/// not known are left to the driver.
const LAST_KNOWN_VERSION: (u32, u32) = (9, 0);

/// The first version to declare a kernel's parameters before its body.
const PARAMETER_LISTS: (u32, u32) = (1, 4);

/// Every architecture aligns the start of the parameters at least so.
const PARAMETER_BLOCK_ALIGN: usize = 16;

/// Where `ptxas` puts the parameters in their constant bank. It aligns each within the bank.
fn parameter_block_start(sm: (u32, u32)) -> usize {
    match sm.0 {
        // These align within the block alone.
        ..=6 => 0,
        7 | 8 => 0x160,
        9 => 0x210,
        _ => 0x380,
    }
}

/// Without the compute capability `sm`, the offsets that depend on it are left out.
pub(super) fn read(bytes: &[u8], sm: Option<(u32, u32)>) -> Result<Image> {
    let text = ptx_text::normalize(bytes)?;
    let mut tokens = Tokens::new(&text)?;
    tokens.expect(".version")?;
    let version = tokens.parse("a version such as 7.0", |token| {
        let (major, minor) = str::from_utf8(token).ok()?.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    })?;
    tokens.expect(".target")?;
    let arch = target(&mut tokens)?;
    let mut module = Module {
        arch: arch.ok_or_else(|| tokens.error("`.target` names no architecture like sm_75"))?,
        version,
        sm,
        tokens,
        kernels: Vec::new(),
        globals: Vec::new(),
        mutable: HashSet::new(),
        writers: Some(Vec::new()),
        complete: true,
    };
    while !module.tokens.peek().is_empty() {
        module.statement()?;
    }
    Ok(Image {
        arch: module.arch,
        description: Description {
            format: Format::Ptx,
            target: module.arch.to_string(),
            version: Some(version),
            kernels: module.kernels,
            globals: module.globals,
            global_writers: module.writers,
            complete: module.complete,
        },
    })
}

/// The architecture in a list such as `sm_90a, debug`.
fn target(tokens: &mut Tokens<'_>) -> Result<Option<Arch>> {
    let mut arch = None;
    loop {
        arch = arch.max(Arch::parse(tokens.name()?.as_bytes()));
        if !tokens.eat(",")? {
            return Ok(arch);
        }
    }
}

struct Module<'a> {
    tokens: Tokens<'a>,
    arch: Arch,
    version: (u32, u32),
    sm: Option<(u32, u32)>,
    kernels: Vec<Kernel>,
    globals: Vec<Global>,
    /// The variables that code is allowed to write.
    mutable: HashSet<&'a [u8]>,
    writers: Option<Vec<String>>,
    complete: bool,
}

/// What the directives before a name say about it.
struct Type {
    /// `None` for an opaque type, such as a texture reference, and for one that is not known.
    size: Option<usize>,
    align: usize,
    kind: ParamKind,
}

impl Module<'_> {
    fn statement(&mut self) -> Result<()> {
        let is_extern = self.tokens.eat(".extern")?;
        while matches!(self.tokens.peek(), b".visible" | b".weak" | b".common") {
            self.tokens.advance()?;
        }
        while matches!(self.tokens.peek(), b".align" | b".attribute") {
            match self.tokens.advance()? {
                b".align" => _ = self.alignment()?,
                _ => self.tokens.skip_group("(", ")")?,
            }
        }
        let directive = self.tokens.parse("a directive", |token| match token {
            [b'.', ..] | b";" => Some(token),
            _ => None,
        })?;
        match directive {
            b";" => {}
            b".target" => {
                self.arch = target(&mut self.tokens)?.map_or(self.arch, |arch| arch.max(self.arch))
            }
            b".address_size" => match self.tokens.integer()? {
                64 => {}
                size => {
                    ensure!(
                        size != 32,
                        Unsupported,
                        "32-bit addressing cannot be loaded"
                    );
                    return Err(self.tokens.error("`.address_size` must be 64"));
                }
            },
            b".entry" => self.entry()?,
            b".func" => self.function()?,
            b".global" | b".const" if !is_extern => self.variables(directive == b".global")?,
            // It is another module's variable.
            b".global" => {
                self.writers = None;
                self.skip_until(b";")?;
                self.tokens.advance()?;
            }
            b".const" | b".shared" | b".local" | b".tex" | b".reg" | b".pragma" | b".alias" => {
                self.skip_until(b";")?;
                self.tokens.advance()?;
            }
            b".section" | b".metadata_section" => {
                self.skip_until(b"{")?;
                self.tokens.skip_group("{", "}")?;
            }
            b".file" => self.file()?,
            b".loc" => (0..3).try_for_each(|_| self.tokens.integer().map(drop))?,
            _ if self.version > LAST_KNOWN_VERSION => {
                self.writers.take_if(|_| !self.mutable.is_empty());
                if !self.skip_rest_of_statement()? {
                    return Err(self.tokens.unexpected("the end of the directive"));
                }
            }
            _ => {
                let directive = quote(directive);
                return Err(self
                    .tokens
                    .error(format_args!("unknown directive {directive}")));
            }
        }
        Ok(())
    }

    /// `.file INDEX ["DIRECTORY"] "NAME" [, TIMESTAMP, SIZE]`, which has no terminator.
    fn file(&mut self) -> Result<()> {
        self.tokens.integer()?;
        self.tokens
            .parse("a file name", |token| token.strip_prefix(b"\""))?;
        while let [b'"' | b',' | b'0'..=b'9', ..] = self.tokens.peek() {
            self.tokens.advance()?;
        }
        Ok(())
    }

    /// Stops at the first of `marks` that is outside all brackets.
    fn skip_until(&mut self, marks: &[u8]) -> Result<()> {
        loop {
            match self.tokens.peek() {
                [mark] if marks.contains(mark) => return Ok(()),
                b"{" => self.tokens.skip_group("{", "}")?,
                b"(" => self.tokens.skip_group("(", ")")?,
                b"" | b"}" | b")" | b".entry" | b".func" => {
                    return Err(self.tokens.unexpected("the end of the declaration"));
                }
                _ => _ = self.tokens.advance()?,
            }
        }
    }

    /// Moves past a semicolon or a body, or up to the next statement. False if the text ends first.
    fn skip_rest_of_statement(&mut self) -> Result<bool> {
        loop {
            match self.tokens.peek() {
                b"" => return Ok(false),
                b";" => return self.tokens.eat(";"),
                b"{" => {
                    // Any kernel may call a function.
                    if read_body(&mut self.tokens, &self.mutable)? != Writers::None {
                        self.writers = None;
                    }
                    return Ok(true);
                }
                b"(" => self.tokens.skip_group("(", ")")?,
                b"}" | b")" => return Err(self.tokens.unexpected("the end of the declaration")),
                token if starts_statement(token) => return Ok(true),
                _ => _ = self.tokens.advance()?,
            }
        }
    }

    /// Moves past a device function's definition or its declaration, which needs no semicolon.
    fn function(&mut self) -> Result<()> {
        // Attributes and results come before the name.
        while self.tokens.eat(".attribute")? || self.tokens.peek() == b"(" {
            self.tokens.skip_group("(", ")")?;
        }
        self.tokens.name()?;
        self.skip_rest_of_statement().map(drop)
    }

    fn entry(&mut self) -> Result<()> {
        let name = self.tokens.name()?;
        let mut params = (self.version >= PARAMETER_LISTS).then(Vec::new);
        if self.tokens.eat("(")? && !self.tokens.eat(")")? {
            params = self.params()?;
        }
        // Tuning directives come before the body, and only `.pragma` ends in a semicolon.
        let is_tuning = |token: &[u8]| {
            token == b".pragma" || !(matches!(token, b"" | b"{" | b";") || starts_statement(token))
        };
        let (mut group_size, mut blocks_are_clusters) = (None, false);
        while is_tuning(self.tokens.peek()) {
            match self.tokens.advance()? {
                b".pragma" => {
                    self.skip_until(b";")?;
                    self.tokens.advance()?;
                }
                b".reqntid" => group_size = Some(self.group_size()?),
                b".blocksareclusters" => blocks_are_clusters = true,
                _ => {}
            }
        }
        if !self.tokens.eat(";")? {
            match read_body(&mut self.tokens, &self.mutable)? {
                Writers::None => {}
                Writers::Callers => self.writers.iter_mut().for_each(|it| it.push(name.clone())),
                Writers::Any => self.writers = None,
            }
            self.kernels.push(Kernel {
                name,
                params,
                // Such a kernel is launched with a placeholder for its group size.
                required_group_size: group_size.filter(|_| !blocks_are_clusters),
                resources: Default::default(),
            });
        }
        Ok(())
    }

    /// One to three extents.
    fn group_size(&mut self) -> Result<[u32; 3]> {
        let mut size = [1; 3];
        for extent in &mut size {
            *extent = match u32::try_from(self.tokens.integer()?) {
                Ok(extent @ 1..) => extent,
                _ => return Err(self.tokens.error("`.reqntid` is zero or too large")),
            };
            if !self.tokens.eat(",")? {
                return Ok(size);
            }
        }
        Err(self.tokens.error("`.reqntid` has more than three extents"))
    }

    /// The parameters up to the closing parenthesis, or `None` if one has an opaque type.
    fn params(&mut self) -> Result<Option<Vec<Param>>> {
        let mut params = Some(Vec::new());
        let start = self.sm.map_or(0, parameter_block_start);
        let (mut end, mut is_placed) = (start, true);
        loop {
            let mut align = 1;
            while self.tokens.eat(".align")? {
                align = align.max(self.alignment()?);
            }
            self.tokens.expect(".param")?;
            let element = self.type_()?;
            self.tokens.name()?;
            let is_array = self.tokens.peek() == b"[";
            let count = self
                .dimensions()?
                .ok_or_else(|| self.tokens.error("no array length"))?;
            match (element.size, &mut params) {
                (Some(size), Some(params)) => {
                    let align = align.max(element.align).max(size);
                    is_placed &= align <= PARAMETER_BLOCK_ALIGN || self.sm.is_some();
                    let offset = self.fits(end.checked_next_multiple_of(align))?;
                    let size = self.fits(size.checked_mul(count))?;
                    end = self.fits(offset.checked_add(size))?;
                    params.push(Param {
                        size,
                        offset: is_placed.then_some(offset - start),
                        kind: if is_array {
                            ParamKind::Value
                        } else {
                            element.kind
                        },
                    });
                }
                _ => params = None,
            }
            if !self.tokens.eat(",")? {
                return self.tokens.expect(")").map(|()| params);
            }
        }
    }

    fn variables(&mut self, writable: bool) -> Result<()> {
        // Before PTX 2.2, `.const[N]` names a bank.
        self.dimensions()?;
        let element = self.type_()?;
        loop {
            let token = self.tokens.peek();
            let name = self.tokens.name()?;
            if writable && !is_compilers_constant(token) {
                self.mutable.insert(token);
            }
            // An initial value may be the address of a variable.
            let is_mutable = |token: &[u8]| self.mutable.contains(token);
            if self.writers.is_some() && self.tokens.any_in_declarator(is_mutable)? {
                self.writers = None;
            }
            // `name<N>` declares N numbered variables. Compilers use that only for registers.
            let is_single = self.tokens.peek() != b"<";
            self.complete &= is_single;
            let outer = if self.tokens.peek() == b"[" {
                self.dimension()?
            } else {
                Some(1)
            };
            let inner = self
                .dimensions()?
                .ok_or_else(|| self.tokens.error("no array length"))?;
            let outer = match outer {
                Some(length) => length,
                None => self.initializer_length()?,
            };
            self.skip_until(b",;")?;
            if let (Some(size), true) = (element.size, is_single) {
                let size = size
                    .checked_mul(inner)
                    .and_then(|size| size.checked_mul(outer));
                let size = self.fits(size)?;
                self.globals.push(Global {
                    name,
                    size,
                    writable,
                });
            }
            if self.tokens.advance()? == b";" {
                return Ok(());
            }
        }
    }

    /// Counts the items of `= { ... }`.
    fn initializer_length(&mut self) -> Result<usize> {
        self.tokens.expect("=")?;
        self.tokens.expect("{")?;
        let mut length = 0;
        while !self.tokens.eat("}")? {
            self.skip_until(b",}")?;
            self.tokens.eat(",")?;
            length += 1;
        }
        Ok(length)
    }

    /// `[N]`, or `None` for `[]`.
    fn dimension(&mut self) -> Result<Option<usize>> {
        self.tokens.expect("[")?;
        if self.tokens.eat("]")? {
            return Ok(None);
        }
        let length = self.tokens.integer()?;
        self.tokens.expect("]").map(|()| Some(length))
    }

    /// The product of any number of dimensions, or `None` if one is left open.
    fn dimensions(&mut self) -> Result<Option<usize>> {
        let mut count = 1_usize;
        while self.tokens.peek() == b"[" {
            let Some(length) = self.dimension()? else {
                return Ok(None);
            };
            count = self.fits(count.checked_mul(length))?;
        }
        Ok(Some(count))
    }

    fn type_(&mut self) -> Result<Type> {
        let mut scalar = None;
        let mut lanes = 1;
        let mut align = 1;
        let mut pointer = None;
        let mut is_known = true;
        while let directive @ [b'.', ..] = self.tokens.peek() {
            self.tokens.advance()?;
            match directive {
                b".align" => {
                    let value = self.alignment()?;
                    // After `.ptr` it describes the memory pointed to.
                    if pointer.is_none() {
                        align = align.max(value);
                    }
                }
                b".attribute" => self.tokens.skip_group("(", ")")?,
                b".ptr" => pointer = Some(ParamKind::Pointer),
                b".shared" => pointer = Some(ParamKind::SharedPointer),
                b".global" | b".const" | b".local" => {}
                b".v2" => lanes = 2,
                b".v4" => lanes = 4,
                b".v8" => lanes = 8,
                b".texref" | b".samplerref" | b".surfref" => {
                    scalar = Some((None, ParamKind::Unknown));
                }
                _ if self.version > LAST_KNOWN_VERSION && scalar_type(directive).is_none() => {
                    is_known = false;
                }
                _ => {
                    let (size, kind) = scalar_type(directive).ok_or_else(|| {
                        let directive = quote(directive);
                        self.tokens.error(format_args!("unknown type {directive}"))
                    })?;
                    scalar = Some((Some(size), kind));
                }
            }
        }
        if !is_known {
            self.complete = false;
            scalar = Some((None, ParamKind::Unknown));
        }
        let (size, kind) = scalar.ok_or_else(|| self.tokens.unexpected("a type"))?;
        Ok(Type {
            size: size.map(|size| size * lanes),
            align,
            kind: pointer.unwrap_or(if lanes == 1 { kind } else { ParamKind::Value }),
        })
    }

    fn alignment(&mut self) -> Result<usize> {
        let align = self.tokens.integer()?;
        if !align.is_power_of_two() {
            return Err(self.tokens.error("an alignment must be a power of two"));
        }
        Ok(align)
    }

    fn fits(&self, size: Option<usize>) -> Result<usize> {
        size.ok_or_else(|| self.tokens.error("a size overflows"))
    }
}

fn starts_statement(token: &[u8]) -> bool {
    const DIRECTIVES: &str = ".extern .visible .weak .common .align .attribute .entry .func .global \
        .const .shared .local .tex .reg .pragma .alias .section .metadata_section .file";
    DIRECTIVES.split(' ').any(|it| it.as_bytes() == token)
}

fn scalar_type(directive: &[u8]) -> Option<(usize, ParamKind)> {
    use ParamKind::{Float, Integer, IntegerOrPointer, Unknown, Value};
    Some(match directive {
        b".u8" | b".s8" => (1, Integer),
        b".u16" | b".s16" => (2, Integer),
        b".u32" | b".s32" => (4, Integer),
        b".u64" | b".s64" => (8, IntegerOrPointer),
        b".f16" | b".bf16" => (2, Float),
        b".f32" => (4, Float),
        b".f64" => (8, Float),
        b".b8" => (1, Value),
        b".b16" => (2, Value),
        b".b32" | b".f16x2" | b".bf16x2" => (4, Value),
        b".b64" => (8, Unknown),
        b".b128" => (16, Value),
        _ => return None,
    })
}
