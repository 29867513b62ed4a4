//! Finds the kernels and variables in the check build's debug information, and refuses the types
//! that cannot travel between Rust and every device.

use std::collections::HashMap;
use std::rc::Rc;

use gimli::constants as dw;

use crate::debug_info::{DebugInfo, Entry, Id};
use crate::error::{Error, Result};
use crate::interface::{
    Field, Interface, Kernel, Number, NumberKind, Param, Passing, Struct, Type, Variable,
};

// The names that the header's macros make.
pub(crate) const KERNEL_PREFIX: &str = "offload_kernel_";
pub(crate) const VARIABLE_PREFIX: &str = "offload_variable_";
const DYNAMIC_SHARED_MARKER: &str = "offload_uses_dynamic_shared";
const GROUP_SIZE_MARKER: &str = "offload_group_size";

/// The longest tuple that is a `Signature`.
const MAX_PARAMS: usize = 24;
/// What the host gives each argument.
const ARGUMENT_ALIGN: u64 = 16;
/// What the host gives each module variable.
const VARIABLE_ALIGN: u64 = 64;

/// Why a type is unsupported, as the end of a sentence that starts "it".
type Refusal = String;

pub(crate) fn read(info: &DebugInfo) -> Result<Interface> {
    let mut definitions: Vec<_> = info
        .top_level()
        .filter(|entry| !entry.is_declaration)
        .collect();
    definitions.sort_by_key(|entry| &entry.name);

    let mut types = Types {
        info,
        known: HashMap::new(),
        structs: Vec::new(),
    };
    let mut interface = Interface::default();
    for entry in definitions {
        let (dw::DW_TAG_subprogram | dw::DW_TAG_variable, Some(name)) = (entry.tag, &entry.name)
        else {
            continue;
        };
        if let Some(name) = name.strip_prefix(VARIABLE_PREFIX) {
            interface.variables.push(types.variable(entry, name)?);
            continue;
        }
        refuse_mutable_statics(info, entry)?;
        if let Some(name) = name.strip_prefix(KERNEL_PREFIX) {
            interface.kernels.push(types.kernel(entry, name)?);
        } else if entry.is_external {
            interface.external_symbols.push(name.clone());
        }
    }
    for entry in info
        .top_level()
        .filter(|entry| entry.tag == dw::DW_TAG_enumeration_type)
    {
        if let Ok(Type::Number(number)) = types.data(entry, None) {
            let names = info
                .children(entry)
                .filter_map(|enumerator| enumerator.name.clone());
            interface
                .enumerators
                .extend(names.map(|name| (name, number)));
        }
    }
    interface.structs = types.structs;
    Ok(interface)
}

/// On the CPU, all loaded copies of a module would share such a variable.
fn refuse_mutable_statics(info: &DebugInfo, scope: &Entry) -> Result<()> {
    for entry in info.subtree(scope) {
        if let (true, Some(name)) = (entry.is_static, &entry.name)
            && !is_const(info, entry)
        {
            return Err(Error::new(format!(
                "{}: `{name}` is a static variable. Make it `const`, or define it at file scope \
                 with MODULE_VARIABLE",
                entry.place
            )));
        }
    }
    Ok(())
}

/// Whether `user`'s type is `const`, or an array of that.
fn is_const(info: &DebugInfo, user: &Entry) -> bool {
    info.type_of(user).is_some_and(|ty| match ty.tag {
        dw::DW_TAG_const_type => true,
        dw::DW_TAG_array_type => is_const(info, ty),
        _ => is_alias(ty) && is_const(info, ty),
    })
}

fn is_alias(ty: &Entry) -> bool {
    matches!(
        ty.tag,
        dw::DW_TAG_typedef
            | dw::DW_TAG_const_type
            | dw::DW_TAG_volatile_type
            | dw::DW_TAG_restrict_type
    )
}

/// How Rust and C can name a type.
#[derive(Clone)]
struct Names {
    rust: String,
    c: String,
}

impl Names {
    fn element(&self) -> Self {
        Self {
            rust: self.rust.clone(),
            c: format!("__typeof__((*({} *)0)[0])", self.c),
        }
    }

    fn field(&self, name: &str) -> Self {
        Self {
            rust: format!("{}_{name}", self.rust),
            c: format!("__typeof__((({} *)0)->{name})", self.c),
        }
    }
}

struct Types<'a> {
    info: &'a DebugInfo,
    known: HashMap<Id, Rc<Struct>>,
    structs: Vec<Rc<Struct>>,
}

impl<'a> Types<'a> {
    fn kernel(&mut self, function: &'a Entry, name: &str) -> Result<Kernel> {
        let place = &function.place;
        let declared = self.info.children(function);
        let declared = declared.filter(|child| child.tag == dw::DW_TAG_formal_parameter);
        let mut params = Vec::new();
        // The first is the header's own.
        for entry in declared.skip(1) {
            let param = entry.name.as_deref().unwrap_or("_");
            let (passing, ty) = self.param(entry).map_err(|refusal| {
                Error::new(format!(
                    "{place}: parameter `{param}` of kernel `{name}` is not supported: it {refusal}"
                ))
            })?;
            params.push(Param {
                name: param.into(),
                passing,
                ty,
            });
        }
        let variadic = |child: &Entry| child.tag == dw::DW_TAG_unspecified_parameters;
        if params.len() > MAX_PARAMS || self.info.children(function).any(variadic) {
            return Err(Error::new(format!(
                "{place}: kernel `{name}` must have a fixed list of at most {MAX_PARAMS} \
                 parameters. Put some in a struct"
            )));
        }
        let markers = |name| {
            let entries = self.info.subtree(function).into_iter();
            entries.filter(move |entry| entry.name.as_deref() == Some(name))
        };
        if markers(GROUP_SIZE_MARKER).count() > 1 {
            return Err(Error::new(format!(
                "{place}: kernel `{name}` has more than one REQUIRE_GROUP_SIZE"
            )));
        }
        Ok(Kernel {
            name: name.into(),
            params,
            uses_dynamic_shared: markers(DYNAMIC_SHARED_MARKER).count() > 0,
            group_size: markers(GROUP_SIZE_MARKER).find_map(|marker| self.group_size(marker)),
            ..Kernel::default()
        })
    }

    /// `marker` points to an array whose three lengths are the size.
    fn group_size(&self, marker: &Entry) -> Option<[u64; 3]> {
        let array = self.info.type_of(self.info.type_of(marker)?)?;
        let lengths = self.info.children(array).filter_map(|range| range.length);
        lengths.collect::<Vec<_>>().try_into().ok()
    }

    fn param(&mut self, param: &'a Entry) -> Result<(Passing, Type), Refusal> {
        let (ty, _) = self.resolve(param);
        let Some(pointer) = ty.filter(|ty| ty.tag == dw::DW_TAG_pointer_type) else {
            let ty = self.data(param, None)?;
            if ty.align() > ARGUMENT_ALIGN {
                return Err(format!("is aligned to more than {ARGUMENT_ALIGN} bytes"));
            }
            return Ok((Passing::Value, ty));
        };
        let passing = match is_const(self.info, pointer) {
            true => Passing::ConstPointer,
            false => Passing::MutablePointer,
        };
        let element = match self.resolve(pointer) {
            (None, _) => Type::Number(Number {
                kind: NumberKind::Unsigned,
                size: 1,
            }),
            _ => self
                .data(pointer, None)
                .map_err(|why| format!("points to a type that {why}"))?,
        };
        Ok((passing, element))
    }

    fn variable(&mut self, entry: &'a Entry, name: &str) -> Result<Variable> {
        let names = Names {
            rust: name.into(),
            c: format!("__typeof__({VARIABLE_PREFIX}{name})"),
        };
        let ty = self.data(entry, Some(names)).and_then(|ty| {
            match ty.align().max(entry.align.unwrap_or(1)) > VARIABLE_ALIGN {
                true => Err(format!("is aligned to more than {VARIABLE_ALIGN} bytes")),
                false => Ok(ty),
            }
        });
        let ty = ty.map_err(|refusal| {
            let place = &entry.place;
            Error::new(format!(
                "{place}: module variable `{name}` is not supported: it {refusal}"
            ))
        })?;
        Ok(Variable {
            name: name.into(),
            ty,
        })
    }

    /// `user`'s type without qualifiers and typedefs, and the innermost typedef's name.
    fn resolve(&self, user: &'a Entry) -> (Option<&'a Entry>, Option<&'a String>) {
        let (mut ty, mut typedef) = (self.info.type_of(user), None);
        while let Some(alias) = ty.filter(|ty| is_alias(ty)) {
            typedef = alias.name.as_ref().or(typedef);
            ty = self.info.type_of(alias);
        }
        (ty, typedef)
    }

    /// `user`'s type. `fallback` serves if the type has no name of its own.
    fn data(&mut self, user: &'a Entry, fallback: Option<Names>) -> Result<Type, Refusal> {
        let (ty, typedef) = self.resolve(user);
        let ty = ty.ok_or("is void")?;
        let by_typedef = typedef.map(|name| Names {
            rust: name.clone(),
            c: name.clone(),
        });
        match ty.tag {
            dw::DW_TAG_base_type => number(ty, typedef).map(Type::Number),
            dw::DW_TAG_enumeration_type => self.data(ty, None),
            dw::DW_TAG_array_type => self.array(ty, by_typedef.or(fallback)),
            dw::DW_TAG_structure_type => {
                let by_tag = ty.name.as_ref();
                let by_tag = by_tag.map(|tag| Names {
                    rust: tag.clone(),
                    c: format!("struct {tag}"),
                });
                let names = by_typedef.or(by_tag).or(fallback);
                self.structure(ty, names.ok_or("is a struct without a name")?)
                    .map(Type::Struct)
            }
            dw::DW_TAG_pointer_type => {
                Err("is a pointer. Only a parameter itself can be one: store an index".into())
            }
            dw::DW_TAG_union_type => Err("is a union".into()),
            dw::DW_TAG_subroutine_type => Err("is a function".into()),
            _ => Err("is not a number, an array or a struct".into()),
        }
    }

    fn array(&mut self, array: &'a Entry, names: Option<Names>) -> Result<Type, Refusal> {
        if array.is_vector {
            return Err("is a vector. Use an array".into());
        }
        let lengths = self
            .info
            .children(array)
            .map(|range| range.length.filter(|&n| n > 0));
        let lengths: Vec<u64> = lengths
            .collect::<Option<_>>()
            .ok_or("is an array without a fixed length")?;
        let names = names.map(|names| lengths.iter().fold(names, |names, _| names.element()));
        let element = self.data(array, names)?;
        Ok(lengths.iter().rfold(element, |inner, &length| {
            Type::Array(Box::new(inner), length)
        }))
    }

    fn structure(&mut self, entry: &'a Entry, names: Names) -> Result<Rc<Struct>, Refusal> {
        if let Some(known) = self.known.get(&entry.id) {
            return Ok(known.clone());
        }
        let size = entry.size.filter(|&size| size > 0);
        let size = size.ok_or("is a struct that is empty or not defined")?;
        let mut fields = Vec::new();
        let align = self.fields(entry, &names, 0, &mut fields)?;
        if size % align != 0
            || fields
                .iter()
                .any(|field| field.offset % field.ty.align() != 0)
        {
            return Err("is a packed struct".into());
        }
        let layout = Rc::new(Struct {
            name: names.rust,
            c_name: names.c,
            size,
            align,
            fields,
        });
        self.known.insert(entry.id, layout.clone());
        self.structs.push(layout.clone());
        Ok(layout)
    }

    /// Appends the members of `entry`, which lies at `base`, and returns its alignment.
    fn fields(
        &mut self,
        entry: &'a Entry,
        names: &Names,
        base: u64,
        fields: &mut Vec<Field>,
    ) -> Result<u64, Refusal> {
        let mut align = entry.align.unwrap_or(1);
        for member in self
            .info
            .children(entry)
            .filter(|child| child.tag == dw::DW_TAG_member)
        {
            let offset = base + member.offset;
            let natural = match (&member.name, self.resolve(member).0) {
                _ if member.is_bit_field => return Err("has a bit-field".into()),
                (Some(name), _) => {
                    let ty = self.data(member, Some(names.field(name)));
                    let ty = ty.map_err(|why| format!("has a field `{name}` that {why}"))?;
                    let natural = ty.align();
                    fields.push(Field {
                        name: name.clone(),
                        offset,
                        ty,
                    });
                    natural
                }
                // As in C, an anonymous struct's members belong to the struct around it.
                (None, Some(inner)) if inner.tag == dw::DW_TAG_structure_type => {
                    self.fields(inner, names, offset, fields)?
                }
                (None, _) => return Err("has a union".into()),
            };
            align = align.max(natural).max(member.align.unwrap_or(1));
        }
        Ok(align)
    }
}

fn number(ty: &Entry, typedef: Option<&String>) -> Result<Number, Refusal> {
    let name = ty.name.as_deref().unwrap_or_default();
    let size = ty.size.unwrap_or(0);
    let spelling = typedef.map_or(name, String::as_str);
    let is_64_bit_on_gpus = spelling
        .split(' ')
        .any(|word| ["long", "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"].contains(&word));
    if is_64_bit_on_gpus && size < 8 {
        return Err(format!(
            "is a `{spelling}`, which is wider on GPUs than on this target"
        ));
    }
    let kind = match (ty.encoding, size) {
        (Some(dw::DW_ATE_signed | dw::DW_ATE_signed_char), 1 | 2 | 4 | 8) => NumberKind::Signed,
        (Some(dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char), 1 | 2 | 4 | 8) => {
            NumberKind::Unsigned
        }
        (Some(dw::DW_ATE_float), 4 | 8) if name != "long double" => NumberKind::Float,
        (Some(dw::DW_ATE_float), 2) if name == "_Float16" => NumberKind::Float,
        (Some(dw::DW_ATE_boolean), _) => {
            return Err("is a `bool`, for which most bytes are invalid. Use `uint8_t`".into());
        }
        _ => return Err(format!("is a `{name}`, which not every device has")),
    };
    Ok(Number { kind, size })
}
